"""Who is told about a pack's runs, and the one notice that each run sends."""

from uuid import UUID

from django.conf import settings
from django.db import transaction

from scanbase.actors import Actor
from scanledger.accounts.models import User
from scanledger.followups.models import Channel, Notice
from scanloop.contracts.pack import Pack, PackNotices
from scanloop.errors import Problems, shown, suggest
from scanloop.records.values import one_line
from scans.models import PackNews, PackRun, PackTick, SavedContract, SavedPack
from scans.packs import saving
from scans.packs.results import PackResult, whole_result

PACK_EVENTS = {
    "ended": "A run ends, whatever its verdict",
    "new": "There are new matches",
    "incomplete": "A run is incomplete",
    "missed": "The schedule did not run",
}


def addressees(people: list[str], channels: list[str]) -> tuple[list[User], list[Channel]]:
    """By their names. Raises Refusal."""
    problems = Problems()
    users = list(User.objects.filter(username__in=people))
    for name in sorted(set(people) - {one.username for one in users}):
        problems.add(f"There is no user {shown(name)}.", "notify.people")
    known = {one.name: one for one in Channel.objects.all()}
    for name in sorted(set(channels) - known.keys()):
        problems.add(
            f"There is no channel {shown(name)}. {suggest(name, known)}", "notify.channels"
        )
    problems.refuse_if_any()
    return users, [known[name] for name in channels]


def save_pack(
    actor: Actor, pack: Pack, saved: SavedPack | None = None, based_on: int | None = None
) -> SavedPack:
    """Creates it, or edits `saved`."""
    actor.require("scans.operate")
    if pack.notify and not (saved and saved.current.definition.notify == pack.notify):
        addressees(pack.notify.people, pack.notify.channels)
    return saving.edit(actor, saved, pack, based_on) if saved else saving.create(actor, pack)


def follow_up_due() -> None:
    for key in PackNews.objects.values_list("pk", flat=True):
        with transaction.atomic():
            for news in PackNews.objects.select_for_update(skip_locked=True).filter(pk=key):
                _after_run(news.pack_run)
                news.delete()
    missed = PackTick.objects.filter(run=None, followed_up=False)
    for tick_id in missed.values_list("pk", flat=True):
        with transaction.atomic():
            for tick in missed.select_for_update(skip_locked=True).filter(pk=tick_id):
                _after_missing(tick)


def _after_run(pack_run: PackRun) -> None:
    result = whole_result(pack_run)
    events = {"ended"}
    lines = []
    if result.new_matches:
        events.add("new")
        lines.append(f"New matches: {result.new_matches:,}.")
    if result.tones["incomplete"]:
        events.add("incomplete")
    lines.append(settings.SITE_URL + pack_run.get_absolute_url())
    _tell(pack_run.pack, events, result.summary, lines, _contracts_in(result))


def _contracts_in(result: PackResult) -> list[UUID]:
    return [part.contract_id for part in result.parts]


def _after_missing(tick: PackTick) -> None:
    pack = tick.schedule.pack
    times = "once" if tick.missed == 1 else f"{tick.missed:,} times"
    link = settings.SITE_URL + tick.schedule.get_absolute_url()
    _tell(pack, {"missed"}, f"its schedule did not run {times}", [link], pack.contract_ids)
    tick.followed_up = True
    tick.save(update_fields=["followed_up"])


def _tell(
    pack: SavedPack, events: set[str], what: str, lines: list[str], contract_ids: list[UUID]
) -> None:
    """A verdict goes only to people who may see all that it covers."""
    wanted = pack.current.definition.notify or PackNotices(events=[])
    if not events & set(wanted.events):
        return
    words = {"subject": f"{one_line(pack.name, 100)}: {what}", "text": "\n".join(lines)}
    people = User.objects.filter(username__in=wanted.people if settings.EMAIL_HOST else [])
    notices = [
        Notice(person=one, **words)
        for one in people.exclude(email="")
        if SavedContract.objects.visible_to(one).filter(pk__in=contract_ids).count()
        == len(contract_ids)
    ]
    channels = Channel.objects.filter(name__in=wanted.channels)
    Notice.objects.bulk_create([*notices, *(Notice(channel=one, **words) for one in channels)])

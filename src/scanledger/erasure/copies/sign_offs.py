"""The comments with which reviewers signed off a pack's run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from django.db.models import QuerySet

from receipts.erasing.steps import Step
from receipts.proofs import new_salt, sha256
from receipts.proofs.erasures import Place, packed, unpacked
from receipts.proofs.packs import sign_off_name
from scanledger.erasure.copies.base import Copy, Found, Kept, held_by
from scanledger.erasure.search import Search
from scanloop.records.erased import is_erased
from scans.models import Hold, SignOff


class SignOffs(Copy):
    kind = "sign_offs"
    title = "Sign-offs of a pack's run"
    noun = "comment"

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        keys = defaultdict(list)
        for one in SignOff.objects.filter(search.texts.may_be_in("comment")):
            if search.terms_for(one.pack_run.pack.tool_names).are_in(one.comment):
                keys[one.pack_run].append(one.pk)
        for pack_run, some in keys.items():
            place = Place(cls.kind, pack_run.subject, members=packed(some))
            yield Found(place, sorted(pack_run.pack.tool_names))

    @property
    def _sign_offs(self) -> QuerySet[SignOff]:
        return SignOff.objects.filter(pack_run=self.key, pk__in=unpacked(self.place.members))

    def claims(self) -> Iterator[Kept]:
        return held_by(Hold.objects.in_force().filter(pack_run=self.key))

    def erase(self, step: Step) -> None:
        locked = self._sign_offs.select_for_update()
        left = [one for one in locked if not is_erased(one.comment)]
        if left:
            step.begin(len(left))
        for one in left:
            before = sha256(one.salt + one.comment)
            one.comment = step.words
            one.salt = new_salt()
            one.save(update_fields=["comment", "salt"])
            step.changed(sign_off_name(one.person.username), before, sha256(one.salt + one.comment))

    def contents(self) -> Iterable[str]:
        return self._sign_offs.values_list("comment", flat=True)

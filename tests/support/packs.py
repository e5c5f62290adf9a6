"""Short ways to make and run a pack."""

from scanledger.followups.packs import save_pack
from scanloop.contracts.contract import Contract
from scanloop.contracts.pack import Pack
from scans import contracts
from scans.models import PackRun
from scans.packs import running
from scans.packs.results import whole_result
from scans.work.worker import take_turn
from tests.support.scanning import contract


def write(operator, name, *arguments, **changes):
    return contracts.create(operator, Contract.parse(contract(*arguments, name=name, **changes)))


def pack_of(operator, *saved, name="Month end", **changes):
    names = [one.name for one in saved]
    return save_pack(operator, Pack.parse({"name": name, "contracts": names, **changes}))


def ended(pack_run):
    """Takes the workers' turns in this process."""
    while take_turn():
        pass
    pack_run = PackRun.objects.get(pk=pack_run.pk)
    assert pack_run.sealed_at
    return whole_result(pack_run)


def run_pack(operator, pack, **options):
    return ended(running.start(operator, pack, **options))


def tones(result):
    return {part.name: part.verdict.tone for part in result.parts}

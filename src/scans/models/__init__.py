from scans.models.contracts import ContractVersion, IdChunk, IdSet, NamedSet, SavedContract
from scans.models.findings import (
    ChangeKind,
    Doubt,
    Finding,
    FindingChange,
    FindingState,
    Status,
    Tally,
)
from scans.models.holds import Hold
from scans.models.packs import (
    PackNews,
    PackPart,
    PackRun,
    PackSchedule,
    PackTick,
    PackVersion,
    SavedPack,
    SignOff,
)
from scans.models.runs import ListingCheckpoint, Run, RunState, Slice, StagedChunk
from scans.models.schedules import Schedule, Tick
from scans.models.tools import Gate, RegisteredTool, Reservation, ToolVersion
from scans.models.uploads import Upload, UploadPart

__all__ = [
    "ChangeKind",
    "ContractVersion",
    "Doubt",
    "Finding",
    "FindingChange",
    "FindingState",
    "Gate",
    "Hold",
    "IdChunk",
    "IdSet",
    "ListingCheckpoint",
    "NamedSet",
    "PackNews",
    "PackPart",
    "PackRun",
    "PackSchedule",
    "PackTick",
    "PackVersion",
    "RegisteredTool",
    "Reservation",
    "Run",
    "RunState",
    "SavedContract",
    "SavedPack",
    "Schedule",
    "SignOff",
    "Slice",
    "StagedChunk",
    "Status",
    "Tally",
    "Tick",
    "ToolVersion",
    "Upload",
    "UploadPart",
]

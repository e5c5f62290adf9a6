from scans.models.contracts import ContractVersion, IdChunk, IdSet, NamedSet, SavedContract
from scans.models.findings import Finding
from scans.models.runs import Run, Slice, StagedChunk
from scans.models.schedules import Schedule, Tick
from scans.models.tools import Gate, RegisteredTool, Reservation, ToolVersion
from scans.models.uploads import Upload, UploadPart

__all__ = [
    "ContractVersion",
    "Finding",
    "Gate",
    "IdChunk",
    "IdSet",
    "NamedSet",
    "RegisteredTool",
    "Reservation",
    "Run",
    "SavedContract",
    "Schedule",
    "Slice",
    "StagedChunk",
    "Tick",
    "ToolVersion",
    "Upload",
    "UploadPart",
]

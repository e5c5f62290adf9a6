from scans.models.contracts import ContractVersion, IdChunk, IdSet, NamedSet, SavedContract
from scans.models.runs import Run, Slice, StagedChunk
from scans.models.tools import Gate, Loan, RegisteredTool, ToolVersion
from scans.models.uploads import Upload, UploadPart

__all__ = [
    "ContractVersion",
    "Gate",
    "IdChunk",
    "IdSet",
    "Loan",
    "NamedSet",
    "RegisteredTool",
    "Run",
    "SavedContract",
    "Slice",
    "StagedChunk",
    "ToolVersion",
    "Upload",
    "UploadPart",
]

from scans.models.contracts import ContractVersion, IdChunk, IdSet, SavedContract
from scans.models.runs import Run, Slice
from scans.models.tools import Gate, Loan, RegisteredTool, ToolVersion

__all__ = [
    "ContractVersion",
    "Gate",
    "IdChunk",
    "IdSet",
    "Loan",
    "RegisteredTool",
    "Run",
    "SavedContract",
    "Slice",
    "ToolVersion",
]

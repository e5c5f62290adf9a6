from approvals.models.actions import ActionVersion, RegisteredAction
from approvals.models.requests import (
    Decision,
    DecisionKind,
    Notice,
    Proposal,
    ProposerNotice,
    Request,
    RequestState,
    Standing,
)
from approvals.models.sends import Send, SendState

__all__ = [
    "ActionVersion",
    "Decision",
    "DecisionKind",
    "Notice",
    "Proposal",
    "ProposerNotice",
    "RegisteredAction",
    "Request",
    "RequestState",
    "Send",
    "SendState",
    "Standing",
]

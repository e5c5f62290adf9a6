from approvals.models.actions import ActionVersion, RegisteredAction
from approvals.models.requests import Decision, Notice, Proposal, Request, Standing
from approvals.models.sends import Send

__all__ = [
    "ActionVersion",
    "Decision",
    "Notice",
    "Proposal",
    "RegisteredAction",
    "Request",
    "Send",
    "Standing",
]

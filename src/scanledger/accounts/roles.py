"""The four roles, and the permissions that each grants. A user may hold several."""

_READING = {"receipts.read"}

PERMISSIONS = {
    "admin": _READING
    | {
        "scans.register_tools",
        "approvals.register_actions",
        "followups.register_channels",
        "audit.rotate_keys",
        "assistant.configure",
        "accounts.manage",
        "erasure.manage",
        "erasure.read",
        "operations.monitor",
    },
    "operator": _READING | {"scans.operate", "scans.preview", "approvals.propose"},
    "reviewer": _READING | {"approvals.review", "erasure.read"},
    "auditor": _READING | {"receipts.read_all", "audit.inspect", "erasure.read"},
}
ROLES = tuple(PERMISSIONS)

# The most that a token may have if it only reads, and if it is narrowed to some tools.
READ_ONLY = _READING | {"receipts.read_all", "scans.preview", "operations.monitor"}
NARROWED = READ_ONLY | PERMISSIONS["operator"]

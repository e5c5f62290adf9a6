"""The four roles, and the permissions that each grants. A user may hold several."""

_READING = {"receipts.read"}

PERMISSIONS = {
    "admin": _READING
    | {"scans.register_tools", "approvals.register_actions", "followups.register_channels", "audit.rotate_keys"},
    "operator": _READING | {"scans.operate", "approvals.propose"},
    "reviewer": _READING | {"approvals.review"},
    "auditor": _READING | {"receipts.read_all", "audit.inspect"},
}
ROLES = tuple(PERMISSIONS)

"""The four roles, and the permissions that each grants. A user may hold several."""

_READING = {"receipts.read"}

PERMISSIONS = {
    "admin": _READING | {"scans.register_tools"},
    "operator": _READING | {"scans.operate"},
    "reviewer": _READING,
    "auditor": _READING,
}
ROLES = tuple(PERMISSIONS)

"""What a worker does: claim a slice, scan it, and seal the run when nothing is left.

See docs/design/architecture.md.
"""

"""A receipt with its proofs, in one zip. docs/reference/proofs.md defines the format."""

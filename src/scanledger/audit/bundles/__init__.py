"""A receipt with its proofs, in one zip. docs/proofs.md defines the format."""

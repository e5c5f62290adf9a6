"""Sealed receipts, their items, and the ledger."""

"""Exports of lists and of a receipt's items. The ledger records each one."""

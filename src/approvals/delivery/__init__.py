"""Sending what was approved, on a queue of its own."""

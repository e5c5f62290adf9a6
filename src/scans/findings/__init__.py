"""Findings: what a contract remembers of each match across runs, and what people do about it."""

"""Reaching a source: the address guard, requests, and their pace."""

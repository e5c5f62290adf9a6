"""Packs: contracts that run together, as of one time, and give one verdict."""

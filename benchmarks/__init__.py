"""Measurements through the whole product.

docs/design/benchmarks.md has the method and the figures.
"""

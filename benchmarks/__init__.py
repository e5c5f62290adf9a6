"""Measurements through the whole product. docs/benchmarks.md has the method and the figures."""

"""Registered tools, ID sets, contracts, and the runs that workers carry out."""

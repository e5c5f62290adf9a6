"""The tools that a model calls, and the MCP server that offers them.

The assistant has the same ones.
"""

"""The scan loop, with no Django.

A tool, a contract and a clock go in; outcomes and a receipt come out.
"""

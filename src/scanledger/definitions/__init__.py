"""Definitions as files: reading, checking, applying and exporting them."""

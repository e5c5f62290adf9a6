"""Renaming, archiving, restoring and deleting, and what an edit will break."""

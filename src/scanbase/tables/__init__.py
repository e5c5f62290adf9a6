"""Lists as files: whole, streamed, and with a source's text kept as text."""

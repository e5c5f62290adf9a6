"""Files as people save them: opened within limits, and read as tables."""

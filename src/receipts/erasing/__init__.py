"""Erasing what receipts hold, on the record. Whether it may be erased is for the caller to say."""

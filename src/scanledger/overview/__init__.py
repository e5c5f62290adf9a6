"""The overview: each person's to-do list, on its page and by mail."""

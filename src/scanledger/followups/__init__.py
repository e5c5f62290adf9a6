"""What follows a scheduled run: notices, and a draft proposal."""

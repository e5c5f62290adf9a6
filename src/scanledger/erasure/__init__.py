"""Retention, legal holds, and erasing a person from every copy."""

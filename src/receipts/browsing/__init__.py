"""A receipt's items as a table of values: sorted, filtered and grouped in the database."""

"""A person's own page, and an administrator's pages for users, groups and tokens."""

"""Work that someone asks for, and that is too heavy for their request.

A feature describes it as a `Work`. `asking` stores that as a job, `running` does it and stores the
result, and `pages` shows its progress and hands the result over.
"""

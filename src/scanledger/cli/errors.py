"""How a command can fail, beside being refused."""


class Unanswered(Exception):
    """The server was not reached, or failed. What was asked may or may not have been done."""

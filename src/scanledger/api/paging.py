from scanloop.errors import Refusal

MAX_PAGE = 1_000


def page_start(limit: int, cursor: str) -> int:
    """The position at which a page begins."""
    if not 1 <= limit <= MAX_PAGE:
        raise Refusal(f"Ask for 1 to {MAX_PAGE:,} items, and page with the cursor.", "limit")
    if cursor and not (cursor.isdecimal() and len(cursor) < 10):
        raise Refusal("Pass next_cursor from the last page, unchanged.", "cursor")
    return int(cursor or 0)

"""The stated limits. Input past one of them is refused with a message that names it."""

MAX_IDS = 5_000_000
MAX_ID_LENGTH = 1_024
MAX_UPLOAD_BYTES = 200 * 1024 * 1024
MAX_RECORD_BYTES = 5 * 1024 * 1024
MAX_NESTING = 64
MAX_RULE_LENGTH = 10_000
# A number may have any length, but a few bytes such as 1e999999999 must not expand to a gigabyte.
MAX_EXPONENT = 10_000
# What a rule multiplies or divides grows with each step.
MAX_PRODUCT_DIGITS = 100_000
# A table or a log, once decompressed.
MAX_FILE_BYTES = 1024 * 1024 * 1024
MAX_FILE_LINES = 10_000_000
MAX_FILES = 1_000  # That are read as one table or log.
# What a rule's text functions may build, and what `similarity` compares.
MAX_TEXT_LENGTH = 5_000_000
MAX_SIMILAR_LENGTH = 1_000
# For one item. A step is one part of a list function, worked out for one element.
MAX_STEPS = 2_000_000
MAX_RELATED_LISTS = 8
MAX_RELATED_ELEMENTS = 10_000
# Of one saved query over HTTP.
MAX_PAGES = 100_000
MAX_PAGE_BYTES = 50 * 1024 * 1024
MAX_LISTING_BYTES = 10 * 1024 * 1024 * 1024
MAX_KEPT_DAYS = 36_500

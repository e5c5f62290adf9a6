"""Running a contract: listing its IDs, reading and judging them, and making the receipt."""

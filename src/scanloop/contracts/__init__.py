"""Tools and contracts: what they may say, and how a record is judged by them."""

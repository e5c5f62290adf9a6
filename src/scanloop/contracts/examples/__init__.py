"""Examples for a contract: which kinds prove a rule, and drafting them."""

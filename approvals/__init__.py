"""The path from a receipt to an action that a person signed off. No scan code can import it."""

"""The assistant in the dashboard: a model with the agents' tools, in a loop that code bounds."""

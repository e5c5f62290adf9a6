"""The pages for tools, contracts and runs, and their forms."""

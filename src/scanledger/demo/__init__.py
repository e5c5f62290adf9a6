"""Sample sources, and the users, tools and contracts that go with them. All of it is made up."""

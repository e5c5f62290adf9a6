"""Running everything on one machine, with private PostgreSQL and Redis where none is given."""

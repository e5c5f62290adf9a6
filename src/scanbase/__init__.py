"""What every app needs: actors and their rights, locks, credentials, and the parts of a page."""

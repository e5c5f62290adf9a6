"""Running an installation: its health, status, metrics, logs and backups."""

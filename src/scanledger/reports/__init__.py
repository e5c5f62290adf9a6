"""The evidence report: one HTML file, for a reader who has never seen Scanledger."""

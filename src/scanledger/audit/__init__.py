"""History that can be searched, replayed and proved. It joins receipts, scans and approvals."""

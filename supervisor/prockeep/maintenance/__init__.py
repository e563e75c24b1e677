"""Looking after stored history: retention, repacking, backups, export, redaction and repair."""

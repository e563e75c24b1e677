"""Taking secrets out of a database of any released schema, since backups are redacted too."""

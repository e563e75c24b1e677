"""What answers a client's requests: a home's supervisor, or a database file."""

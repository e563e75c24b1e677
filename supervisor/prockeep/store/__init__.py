"""The database: its tables, its one writer, and the queries on it. The tables are private."""

"""Search: the index, the scan, and queries on the fields of structured lines."""

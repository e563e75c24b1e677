"""Services that run at set times."""

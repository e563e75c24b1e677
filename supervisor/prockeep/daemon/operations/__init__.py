"""What the supervisor does for each request about jobs."""

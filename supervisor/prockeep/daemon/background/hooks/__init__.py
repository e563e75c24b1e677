"""Running a service's hooks."""

"""Services: their files, `up` and `down`, ports, checks, schedules, hooks and file watching."""

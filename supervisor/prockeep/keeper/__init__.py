"""The small parent that each attempt has, so that its PID, input, output and exit code outlive the rest."""

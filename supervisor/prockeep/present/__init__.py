"""The words for states and results, which the CLI, the brief form, notices and the dashboard share."""

"""Data and pure rules: jobs, states, requests, replies, errors."""

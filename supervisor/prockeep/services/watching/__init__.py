"""Restarting a service when its files change."""

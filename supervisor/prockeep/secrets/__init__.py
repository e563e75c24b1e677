"""Recognising secrets. Keepers use it, so it imports little."""

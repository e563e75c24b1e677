"""Readers: how far each has got in each job, and the notices that it has yet to be told."""

"""Errors in the output of jobs that live on."""

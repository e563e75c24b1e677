"""Sending history to other machines, and asking OpenSearch about it. `otlp` and `opensearch` need the extra."""

"""History in OpenSearch: its documents, writing them, and queries on them."""

"""The supervisor: one per home, and the only writer of its database."""

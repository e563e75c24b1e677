"""The agent's own shell: recording its commands through hooks, and adding what its model lacks."""

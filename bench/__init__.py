"""The benchmark: prockeep, its baselines and its peers, measured in one run."""

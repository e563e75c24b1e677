"""What a job's output means: digests, causes, differences between runs, and the briefing."""

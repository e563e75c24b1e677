"""Pure functions of text: cleaning, budgets, patterns, JSON extraction."""

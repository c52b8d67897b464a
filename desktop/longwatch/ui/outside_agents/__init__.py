"""Setting up outside agents."""

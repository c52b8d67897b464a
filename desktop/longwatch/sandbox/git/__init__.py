"""Keeps what the agent writes from running at the user's next git command."""

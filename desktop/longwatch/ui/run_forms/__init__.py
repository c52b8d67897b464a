"""Starting runs and schedules, and setting their limits."""

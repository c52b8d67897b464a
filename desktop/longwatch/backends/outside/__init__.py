"""Other programs that do a whole turn by themselves: Claude Code, and agents that speak ACP."""

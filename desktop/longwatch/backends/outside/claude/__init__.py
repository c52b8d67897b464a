"""The user's own `claude` program, over stream-json."""

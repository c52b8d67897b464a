"""Agents that speak the Agent Client Protocol. Only `driver` and `quirks` can be imported without its SDK."""

"""Agents that speak the Agent Client Protocol. Only `driver` and `dialects` can be had without its SDK."""

"""Importing other apps' MCP configs, and moving a server's secrets out of its config."""

"""The MCP servers page of Settings, and all that it leads to."""

"""The declarations of the RPC methods, a module for each feature."""

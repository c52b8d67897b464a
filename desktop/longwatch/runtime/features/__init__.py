"""The runtime's features. Each is a folder whose `setup` registers it with the kernel."""

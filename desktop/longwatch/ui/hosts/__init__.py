"""Working on another machine. Each host has a window, and a process, of its own."""

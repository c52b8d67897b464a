"""The terminal pane. The runtime keeps each screen, and the pane shows the part that is in sight."""

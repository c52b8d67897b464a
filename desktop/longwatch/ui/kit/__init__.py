"""Reusable widgets, the theme and helpers for Qt. Nothing here imports the shell or a feature."""

"""Prompts that are answered in a dialog."""

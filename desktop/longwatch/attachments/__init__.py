"""Turns attached files into the text and images that a model gets."""

"""Longwatch: a desktop app for working with AI agents."""

__version__ = "0.2.0"

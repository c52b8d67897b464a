"""Restarts of a folder's sandbox: asking for one, and carrying it out."""

"""Podman and Docker, through their command lines, which agree on all that is used here."""

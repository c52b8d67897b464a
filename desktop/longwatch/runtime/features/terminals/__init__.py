"""Terminals: runs that work beside their chat's turns, each in a pseudo-terminal."""

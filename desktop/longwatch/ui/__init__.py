"""The window. It shows the runtime's state and sends it commands; window.py lists its features."""

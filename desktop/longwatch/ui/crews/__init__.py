"""Workers, their crews and workflows, as the window shows them."""

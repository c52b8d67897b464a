"""Workers and workflows."""

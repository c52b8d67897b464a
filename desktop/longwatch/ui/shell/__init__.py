"""The window without its features: the frame, tabs, state, actions and navigator."""

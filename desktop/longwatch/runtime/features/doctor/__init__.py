"""The doctor: checks of the set-up, and fixes for what they find."""

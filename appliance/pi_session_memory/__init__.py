"""Session memory for the Pi coding agent."""

"""Pi's entries and ours, the active branch, what is in context, and what may be shown."""

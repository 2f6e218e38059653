"""Notes: forming them, the working set, what joins a request, and hydration."""

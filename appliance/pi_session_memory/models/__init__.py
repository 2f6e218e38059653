"""The pinned models: what they are, where they are, and that they are intact."""

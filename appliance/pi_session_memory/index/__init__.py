"""Passages, and the stores that make them searchable."""

"""Passages, their index, ranking, and the rendered block."""

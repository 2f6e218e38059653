"""Benchmarks, and the fitting of what is learned from data."""

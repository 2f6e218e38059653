"""Checks and benchmarks that run the product for real, and the scripted provider and Pi driver that they share."""

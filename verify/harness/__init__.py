"""Real Pi under a scripted provider, for the tests, the checks and the benchmarks."""

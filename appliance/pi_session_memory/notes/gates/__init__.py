"""The gates: their questions, their defaults, and Laya's calibrated verdicts on them."""

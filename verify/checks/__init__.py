"""The checks behind the verify_* sessions."""

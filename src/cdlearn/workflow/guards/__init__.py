"""Checks that results are current and whole, and that no file of a user's is replaced."""

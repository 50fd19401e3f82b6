"""Splits, protocols, scores and rank statistics. Nothing here draws or formats."""

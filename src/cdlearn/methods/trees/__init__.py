"""Forests of hard and of soft trees."""

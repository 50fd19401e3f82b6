"""A table's columns to numbers: categories, gaps, texts and pictures."""

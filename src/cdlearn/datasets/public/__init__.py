"""The public and built-in data sets: their table, their downloads and their builders."""

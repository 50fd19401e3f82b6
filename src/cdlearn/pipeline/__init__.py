"""The workflow's logic. What the Snakefile imports from here loads neither NumPy nor pandas."""

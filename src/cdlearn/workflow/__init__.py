"""What the Snakefile needs: the steps that its rules run, and what happens around them."""

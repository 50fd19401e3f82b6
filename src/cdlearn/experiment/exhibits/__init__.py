"""The tables and figures that need an experiment's data or fits, and not only its scores."""

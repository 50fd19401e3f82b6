"""One module a step. Its `run` is the command, and returns the paths that it wrote."""

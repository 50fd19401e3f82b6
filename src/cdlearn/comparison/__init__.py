"""From scores to ranks, tests, tables and diagrams."""

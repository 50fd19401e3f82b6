"""Train a method on a split: its settings, what it may see, and their tuning."""

"""Model selection: splits, what training may see, a method's settings, and their tuning."""

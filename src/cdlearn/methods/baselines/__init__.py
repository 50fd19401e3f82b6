"""The baselines, each as its paper defines it."""

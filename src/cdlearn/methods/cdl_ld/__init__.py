"""CDL-LD (Tang and Jia 2025). Start at `definition`."""

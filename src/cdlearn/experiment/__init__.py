"""An experiment: its typed records, how they are composed, and its stored results."""

"""An experiment: its settings, its protocol, its stored results and their exhibits."""

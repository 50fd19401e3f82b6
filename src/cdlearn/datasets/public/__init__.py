"""Builders of the public data sets, a file for each source, so that a new one refits no other."""

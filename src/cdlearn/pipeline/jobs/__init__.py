"""One module a rule. Each `run` takes plain settings and returns the paths it wrote."""

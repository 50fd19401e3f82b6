"""All that concerns this one paper: its printed values, the audit of its model, and its bound."""

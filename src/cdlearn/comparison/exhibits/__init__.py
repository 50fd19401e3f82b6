"""The tables, figures and findings of any comparison."""

"""All that concerns Tang and Jia's paper: its printed values, the audit of its model, and its
bound.
"""

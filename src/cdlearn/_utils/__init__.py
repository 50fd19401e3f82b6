"""What every part uses, and what knows nothing of any of them."""

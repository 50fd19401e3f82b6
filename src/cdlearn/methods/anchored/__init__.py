"""The methods that learn a background from anchors, a rating scale or a prior."""

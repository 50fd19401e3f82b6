"""The Gaussian process, which is also AnchoredCDL's usual regressor."""

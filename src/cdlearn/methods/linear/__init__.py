"""The baselines that share the model P = softmax(X W)."""

# An example: add_metrics=[squared_error]. `_target_` is any function of (truth, prediction).
_target_: sklearn.metrics.mean_squared_error
title: Squared error
higher_is_better: false

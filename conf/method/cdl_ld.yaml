# As the slides describe it. `paper` and `audit` lay recipe/released.yaml over this.
_target_: cdlearn.CDLLD
title: CDL-LD
hidden_layers: []
activation: softplus
targets: renormalised
init: scaled
learning_rate: 0.01
weight_decay: 1.0e-5
batch_size: 50
epochs: 20
scaling: standard
accelerator: ${accelerator}

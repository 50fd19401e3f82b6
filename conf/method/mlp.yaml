_target_: cdlearn.methods.mlp.MLP
title: MLP
# The module's arguments
hidden_layers: [64]
loss: kl # or amse, which predicts a background too
dropout: 0.0
learning_rate: 3.0e-3
weight_decay: 1.0e-4
# Its training
scaling: standard
batch_size: 64
patience: 20
trainer: { max_epochs: 200 }
accelerator: ${accelerator}

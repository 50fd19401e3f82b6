_target_: cdlearn.FineTuned
title: Fine-tuned
sees: texts or pictures, and label distributions
anchors: all
encoder: dataset # the one that made the data set's features
scale: dataset
prior: null
epochs: 3
learning_rate: 4.0e-5
batch_size: 16
validation_fraction: 0.1
accelerator: ${accelerator}
resources: { mem_mb: 12000, runtime: 720 } # on a CPU, a seed can take over 5 GB and 20 minutes

_target_: cdlearn.LDLF
title: LDLFs
scaling: { tune: [standard, common] }
n_steps: { tune: [300, 1000, 3000], stop_early: true } # its only regulariser
n_trees: 5
depth: 7
n_units: 64
batch_size: 64
learning_rate: 1.0e-3

_target_: cdlearn.DLDL
title: DLDL
sees: logical labels (the distributions only choose its settings)
ridge: { tune: [1.0e+4, 1000.0, 100.0, 10.0, 1.0, 0.1], stop_early: true }
scaling: { tune: [standard, common] }
binarise: threshold
smoothness: 0.1
flatness: 1.0e-3
n_neighbors: 20
bandwidth: 20.0
max_iter: 5

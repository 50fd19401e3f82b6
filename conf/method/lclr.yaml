_target_: cdlearn.LDLLCLR
title: LCLR
ridge: { tune: [1.0e+4, 1000.0, 100.0, 10.0, 1.0, 0.1], stop_early: true }
scaling: { tune: [standard, common] }
sparsity: 1.0e-3
low_rank: 1.0e-3
correlation: 1.0e-3
rho: 1.0
max_iter: 100

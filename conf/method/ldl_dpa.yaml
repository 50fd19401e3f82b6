_target_: cdlearn.LDLDPA
title: LDL-DPA
ridge: { tune: [1.0e+4, 1000.0, 100.0, 10.0, 1.0, 0.1], stop_early: true }
scaling: { tune: [standard, common] }
ranking: { tune: [1.0e-3, 0.01, 0.1] }
variance: { tune: [1.0e-3, 1.0, 10.0, 100.0] }
max_iter: 500
intercept_scaling: 100.0 # as `ldl` sets it for the other softmax models

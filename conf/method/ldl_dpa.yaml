_target_: cdlearn.LDLDPA
title: LDL-DPA
ridge: { tune: [1.0e+4, 1000.0, 100.0, 10.0, 1.0, 0.1], stop_early: true }
scaling: { tune: [standard, common] }
ranking: 1.0e-3
variance: 1.0e-3
max_iter: 500
intercept_scaling: 100.0 # as `ldl` sets it for the other softmax models

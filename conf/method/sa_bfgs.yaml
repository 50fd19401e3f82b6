_target_: cdlearn.SABFGS
title: SA-BFGS
ridge: { tune: [1.0e+4, 1000.0, 100.0, 10.0, 1.0, 0.1], stop_early: true }
scaling: { tune: [standard, common] }
max_iter: 500

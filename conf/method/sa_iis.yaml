_target_: cdlearn.SAIIS
title: SA-IIS
max_iter: { tune: [10, 50, 200, 500], stop_early: true } # its only regulariser
scaling: { tune: [standard, common] }
tol: 1.0e-7

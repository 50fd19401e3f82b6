_target_: cdlearn.LDLLC
title: LDLLC
ridge: { tune: [1.0e+4, 1000.0, 100.0, 10.0, 1.0, 0.1], stop_early: true }
scaling: { tune: [standard, common] }
correlation: 0.01

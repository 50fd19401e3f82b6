_target_: cdlearn.DeltaLDL
title: δ-LDL
ridge: { tune: [100.0, 30.0, 10.0, 3.0, 1.0], jointly: true } # strong ones all give the mean, so each is tried
scaling: { tune: [standard, common] }
n_units: 64
max_iter: 100

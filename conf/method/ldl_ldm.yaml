_target_: cdlearn.LDLLDM
title: LDL-LDM
ridge: { tune: [1.0e+4, 1000.0, 100.0, 10.0, 1.0, 0.1], stop_early: true }
scaling: { tune: [standard, common] }
global_weight: 1.0
local_weight: 1.0
n_clusters: 10
max_iter: 300

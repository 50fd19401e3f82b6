_target_: cdlearn.ExtraTreesLDL
title: Extra trees
min_samples_leaf: { tune: [8, 4, 2, 1], stop_early: true }
n_estimators: 100
max_features: 0.3
smoothing: 0.01

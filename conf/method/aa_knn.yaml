_target_: cdlearn.AAKNN
title: AA-kNN
n_neighbors: { tune: [50, 20, 10, 5, 3, 1], stop_early: true }
scaling: { tune: [standard, common] }

_target_: cdlearn.AAKNN
title: AA-kNN
n_neighbors: { tune: [50, 20, 10, 5, 3, 1] }
scaling: { tune: [standard, common] }

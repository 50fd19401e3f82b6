_target_: cdlearn.AnchoredCDL
title: Anchored-all
anchors: all
scale: dataset # the data set's rating scale, where it has one
prior: null
n_steps: 30
refine: true
accelerator: ${accelerator}

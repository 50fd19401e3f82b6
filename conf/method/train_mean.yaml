_target_: cdlearn.methods.references.TrainMean
title: Training mean
anchors: all

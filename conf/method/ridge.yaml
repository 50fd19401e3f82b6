# Ridge regression on the labels and the background.
_target_: cdlearn.AnchoredCDL
title: Ridge
anchors: all
scale: dataset
regressor:
  _target_: cdlearn.methods.references.Ridge

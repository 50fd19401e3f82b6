_target_: cdlearn.methods.references.Uniform
title: Uniform
sees: the number of labels
anchors: 0

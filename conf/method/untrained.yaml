_target_: cdlearn.methods.references.Untrained
title: Untrained
sees: the number of labels
anchors: 0

_target_: cdlearn.methods.enhancement.LabelPropagation
title: LP
sees: features and logical labels
alpha: 0.5

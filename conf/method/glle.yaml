_target_: cdlearn.methods.enhancement.GLLE
title: GLLE
sees: features and logical labels
smoothness: 0.01
bandwidth: 1.0
max_iter: 50

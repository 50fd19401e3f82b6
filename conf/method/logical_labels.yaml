_target_: cdlearn.methods.enhancement.LogicalLabels
title: Logical labels
sees: logical labels

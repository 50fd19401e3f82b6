_target_: cdlearn.GaussianProcessLDL
title: GP
n_steps: 60
refine: true
accelerator: ${accelerator}

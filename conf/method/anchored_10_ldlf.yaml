# LDLFs, as in ldlf.yaml, on the backgrounds that anchored_10 imputes.
_target_: cdlearn.AnchoredCDL
title: Anchored-10 LDLFs
anchors: 10
scale: dataset
regressor:
  _target_: cdlearn.LDLF
  scaling: { tune: [standard, common] }
  n_steps: { tune: [300, 1000, 3000], stop_early: true }

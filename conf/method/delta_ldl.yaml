_target_: cdlearn.DeltaLDL
title: δ-LDL
max_iter: { tune: [5, 10, 20, 40, 80, 160] } # its only regulariser
scaling: { tune: [standard, common] }
n_units: 64

# @package _global_
name: fair
title: Who predicts the background when nobody sees test truth?
about: >-
  Every ranked method gets the same training rows and the same ten anchors, and is tuned on training rows only.
  The splits by person reuse the data of the splits by rows, so the rank tests' blocks are not independent:
  the paired differences are the better guide.

datasets:
  [sja_c, sbu_c, worry_c, sja_c_by_person, sbu_c_by_person, sjaffe, sbu_3dfe, natural_scene, yeast_cold]
methods: [anchored_10, cdl_ld, ldllc, sa_iis, lclr, ldlf, ldl_ldm, dldl]
# The first two are ablations: anchored_10's regressor without its imputation, and the reverse.
references: [gp, anchored_10_ldlf, anchored_0, anchored_all, uniform, train_mean, untrained]

protocol:
  name: fair
  anchors: 10

method:
  gp:
    title: GP, constant background
    n_steps: ${method.anchored_all.n_steps}
  cdl_ld:
    # A weak decay pays only with long training, so a search of one at a time would miss it.
    weight_decay: { tune: [1.0e-5, 1.0e-4, 1.0e-3, 0.01, 0.1, 1.0], jointly: true }
    epochs: { tune: [20, 100, 300], jointly: true }
    scaling: { tune: [standard, common] }

statistics:
  metrics: [chebyshev, kl, background_mae, background_spearman]
  usual_control: anchored_10

showcase:
  methods: [cdl_ld, anchored_10]

anchor_curve:
  datasets: [sja_c, sbu_c, worry_c]
  methods: [anchored_0, anchored_5, anchored_10, anchored_20, anchored_50, anchored_all]

sections: [recovery]

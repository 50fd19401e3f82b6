# @package _global_
defaults:
  - /recipe@method.cdl_ld: released

name: paper
title: Concentration Distribution Learning from Label Distributions
about: >-
  CDL-LD, by the recipe that its authors released, against six baselines under the paper's protocol.
  That recipe names a weight decay for three of these sets; for the other nine, 1e-5 is our guess.
  The paper ranks twelve data sets but shows eight. Yeast dtt, elu, heat and spo are our guess at the other four.

datasets:
  [yeast_alpha, yeast_cdc, yeast_cold, yeast_diau, yeast_dtt, yeast_elu, yeast_heat, yeast_spo,
   sjaffe, sbu_3dfe, natural_scene, sja_c]
methods: [cdl_ld, ldllc, sa_iis, lclr, ldlf, ldl_ldm, dldl]
references: [anchored_0, uniform, train_mean, untrained]

showcase:
  methods: [cdl_ld, anchored_0]
sections: [printed]

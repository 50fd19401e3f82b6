# @package _global_
name: ldl
title: The standard benchmark of label distribution learning
about: >-
  Ten-fold cross-validation on the field's 19 data sets. Each method may spend twelve trial fits on tuning, on each
  fold's training rows. GP spends none: it learns its kernel as it fits. The stack searches nothing either, but fits
  each of its four members several times.

datasets:
  [yeast_alpha, yeast_cdc, yeast_cold, yeast_diau, yeast_dtt, yeast_elu, yeast_heat, yeast_spo, yeast_spo5, yeast_spoem,
   sjaffe, sbu_3dfe, natural_scene, movie, emotion6, scut_fbp, m2b, music, painting]
methods:
  [stack, gp, extra_trees, mlp, ldlf, aa_knn, sa_bfgs, sa_iis, ldllc, lclr, ldl_ldm, ldl_lrr, ldl_dpa, delta_ldl, ldl_dvs,
   cdl_ld]
references: [train_mean]

protocol:
  name: standard
folds: 10
seeds: 1
tuning_budget: 12
keep_models: none # the first fold's alone would take over a gigabyte

method:
  cdl_ld:
    weight_decay: { tune: [0.1, 0.01, 1.0e-3, 1.0e-4, 1.0e-5], stop_early: true }
    scaling: { tune: [standard, common] }
  mlp:
    weight_decay: { tune: [0.01, 1.0e-3, 1.0e-4], stop_early: true }
    scaling: { tune: [standard, common] }
    batch_size: 256
    patience: 10
  # Their ridge penalty would pull the intercept to 0, and so the predictions to uniform rather than to the mean.
  sa_bfgs: &free_intercept { intercept_scaling: 100.0 }
  # After the penalty and the scaling, each searches the weights that define it, from one that has almost no effect.
  ldllc:
    <<: *free_intercept
    correlation: { tune: [0.01, 0.1, 1.0, 10.0] }
  lclr:
    <<: *free_intercept
    sparsity: { tune: [1.0e-3, 0.1, 1.0, 10.0] } # the price of departing from the low-rank correlations
    low_rank: { tune: [1.0e-3, 0.1, 10.0] }
  ldl_ldm:
    <<: *free_intercept
    global_weight: { tune: [0.01, 0.1, 1.0] }
    local_weight: { tune: [0.01, 0.1, 1.0] }
  ldl_lrr:
    <<: *free_intercept
    ranking: { tune: [1.0e-3, 10.0, 100.0, 1000.0, 1.0e+4] } # its term is a mean over rows and pairs, and KL is a sum
  # ldl_dpa has both in its own file, which a user's file for PyLDL's class of that name replaces.

statistics:
  metrics: [chebyshev, clark, canberra, kl, cosine, intersection, mu, spearman, kendall]
  usual_control: ${oc.select:add_methods.0,gp}

sections: [literature]

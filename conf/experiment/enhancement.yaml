# @package _global_
name: enhancement
title: Label enhancement
about: >-
  Each of the field's 19 data sets is turned into logical labels, and each method recovers the distributions of the
  same rows. All methods have their sources' default settings, and none is tuned. They draw nothing, so one run is
  enough.

datasets:
  [yeast_alpha, yeast_cdc, yeast_cold, yeast_diau, yeast_dtt, yeast_elu, yeast_heat, yeast_spo, yeast_spo5, yeast_spoem,
   sjaffe, sbu_3dfe, natural_scene, movie, emotion6, scut_fbp, m2b, music, painting]
methods: [glle, label_propagation, dldl]
references: [logical_labels, uniform]

protocol:
  name: enhancement
seeds: 1
keep_models: none

method:
  dldl: { sees: features and logical labels, ridge: 0.01, scaling: none } # as in its authors' program

statistics:
  metrics: [chebyshev, clark, canberra, kl, cosine, intersection]
  usual_control: glle

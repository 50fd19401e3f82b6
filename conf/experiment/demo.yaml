# @package _global_
name: demo
title: Demo on built-in data
about: >-
  Every method on four small built-in sets, under the paper's protocol. It shows that everything works here.
  These are not the paper's data sets, and the numbers say nothing about the paper.

datasets: [synthetic_faces, synthetic_survey, synthetic_odours, digits]
methods: [cdl_ld, ldllc, sa_iis, lclr, ldlf, ldl_ldm, dldl]
references: [sa_bfgs, aa_knn, ldl_lrr, anchored_0, anchored_10, anchored_all, uniform, train_mean, untrained]
seeds: 2

showcase:
  dataset: synthetic_faces
  methods: [cdl_ld, anchored_10]

anchor_curve:
  datasets: [synthetic_faces, synthetic_survey, synthetic_odours, digits]
  methods: [anchored_0, anchored_10, anchored_all]

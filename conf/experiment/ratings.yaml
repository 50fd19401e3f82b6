# @package _global_
name: ratings
title: Does the idea hold beyond faces, and how many anchors does it need?
about: >-
  Twelve sets whose background is real: faces, pictures, texts, words, foods, odours and river water. Every ranked
  method gets the same features, the same ten random anchors and all all-zero rows, and is tuned on training rows only.
  The two BRIGHTER sets come from one project, and the two sets of faces with ready-made features from one line of work,
  so the rank tests' blocks are not quite independent.

datasets:
  [sja_c, sbu_c, omi_faces, emotion6_votes, brighter_eng, brighter_deu, worry_text, cs_norms, modality_norms,
   usda_foods, keller, water_quality]
methods: [anchored_10, cdl_ld, ldlf, ldllc] # the two baselines with the best rank on KL in `fair`
references: [anchored_0, anchored_10_chosen, anchored_30, anchored_30_chosen, anchored_all, ridge, train_mean]
seeds: 5
keep_models: none

protocol:
  name: fair
  anchors: 10

dataset:
  sja_c: { split: groups, title: SJA_c by person }
  sbu_c: { split: groups, title: SBU_c by person }
  cs_norms: { split: groups }
  usda_foods: { split: groups }
  keller: { split: groups }
  # Their official split would give the same test rows five times.
  brighter_eng: { split: rows }
  brighter_deu: { split: rows }

method:
  cdl_ld: # as in `fair`
    weight_decay: { tune: [1.0e-5, 1.0e-4, 1.0e-3, 0.01, 0.1, 1.0], jointly: true }
    epochs: { tune: [20, 100, 300], jointly: true }
    scaling: { tune: [standard, common] }
  ldllc: { intercept_scaling: 100.0 } # as in `ldl`

statistics:
  metrics: [kl, chebyshev, background_mae, background_spearman]
  usual_control: anchored_10

showcase:
  dataset: omi_faces
  methods: [cdl_ld, anchored_10_chosen, anchored_all]

sections: [gain]

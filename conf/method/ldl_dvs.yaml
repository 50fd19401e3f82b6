_target_: cdlearn.LDLDVS
title: LDL-DVS
sees: features, label distributions and, where they have one, the labels' polarity
ridge: { tune: [100.0, 30.0, 10.0, 3.0, 1.0], jointly: true } # strong ones all give the mean, so each is tried
scaling: { tune: [standard, common] }
n_units: 64
max_iter: 100
divisiveness: 0.1
# The polarities are PyLDL's. Where labels are neither positive nor negative, it is a plain network on KL.
positive:
  by_dataset:
    default: null
    sjaffe: [1, 0, 1, 0, 0, 0]
    sbu_3dfe: [1, 0, 0, 0, 0, 1]
    emotion6: [0, 0, 1, 0, 0, 1, 0]
    music: [1, 0, 1, 0, 1, 1, 1, 0.5, 0.5]
    painting: [1, 0, 0, 1, 0, 1, 0, 0]
    movie: &rising [0, 0.25, 0.5, 0.75, 1]
    scut_fbp: *rising
    m2b: *rising
negative:
  by_dataset:
    default: null
    sjaffe: [0, 1, 0, 1, 1, 1]
    sbu_3dfe: [0, 1, 1, 1, 1, 0]
    emotion6: [1, 1, 0, 1, 1, 0, 0]
    music: [0, 1, 0, 1, 0, 0, 0, 0.5, 0.5]
    painting: [0, 1, 0, 0, 1, 0, 1, 1]
    movie: &falling [1, 0.75, 0.5, 0.25, 0]
    scut_fbp: *falling
    m2b: *falling

# Override anything here:  snakemake --cores all --config hydra="experiment=fair seeds=3"
defaults:
  - optional catalogue: found # every file in method/, dataset/ and metric/, as method.<id> and so on
  - _self_
  - experiment: paper

name: ??? # results go to results/<name>
title: ${name}
about: ""

datasets: []
methods: [] # ranked and tested
references: [] # shown beside them, unranked
add_datasets: []
add_methods: []
add_metrics: [] # for the main table and the diagrams: built in, or from metric/

seeds: 10 # each draws one split or, with folds, one whole cross-validation
test_fraction: 0.2
folds: null # k-fold cross-validation, in place of test_fraction
tuning_budget: null # the most trial fits that a method's search may take on a split
tuning_metric: kl # what searches go by, unless a method's file names another metric
strict: false # whether a built-in experiment stops, too, if one of its data sets cannot be had
accelerator: cpu
keep_models: first # which seeds' models go to results/<name>/models and MLflow: none, first or all
reuse: none # or published: take the scores of the published `ldl` wherever the fit would be the same

# Studies beside the main comparison. Each but `sweep` also takes `datasets`.
sweep: null # such as {method: cdl_ld, setting: weight_decay, values: [0.001, 0.1]}
sweeps: {} # by name, of one setting or two: {decay: {method: cdl_ld, grid: {weight_decay: [0.001, 0.1], epochs: [20, 100]}}}
ablation: null # such as {method: ldl_lrr, variants: {no_ranking: {ranking: 0}}}
robustness: null # such as {noise: [0, 0.1], missing: [0, 0.3], fraction: [0.25, 1]}; it also takes `methods`
convergence: # whose training curves are drawn
  methods: [] # by default the control, or else the first method that has a curve
  datasets: [] # by default the first four

protocol:
  # paper: a baseline is given the test row's noisy background. fair: it gets the anchors' mean.
  # standard: no label is hidden, and there is no background. enhancement: methods see only logical labels.
  # Each is a file in protocol/, and so is one of your own.
  name: paper
  anchors: 0 # training rows whose background is shown, unless a method says otherwise
  append: divide # paper only: divide by the sum, or scale the labels by 1 - background
  noise: 0.2 # paper only

statistics:
  metrics: [chebyshev, clark, kl, cosine] # the main table and the diagrams
  test: bonferroni_dunn # or nemenyi, wilcoxon_holm
  paired_test: null # corrected or plain, for the control's wins, ties and losses; `standard` has corrected by default
  control: null # what the others are tested against; by default your own method
  usual_control: cdl_ld # the control if you have no method of your own
  alpha: 0.05

tables:
  digits: null # decimals of a score; by default at least 4, and more for a row that needs them
  datasets: [] # the rows and columns of the score and rank tables, in this order; by default all
  methods: []
  metrics: []
  short_names: {} # by id, in tables and figures
  latex_titles: {} # by id; written into the LaTeX as they are, for mathematics
  bare: false # LaTeX files hold only the tabular
  compact: false # the experiments section has the scores of one metric, and its appendix the others

showcase: # the figures of single predictions
  dataset: sja_c
  methods: [cdl_ld]
  picture: null # an image of the chosen item; the caption gives its row

anchor_curve:
  datasets: []
  methods: []

sections: [] # further parts of the report: printed, audit, recovery, literature, gain

# Where the authors' released program differs from method/cdl_ld.yaml.
# It is the only record of how the printed numbers were made.
targets: softmax
init: normal
scaling: none
weight_decay: # it names 1 for SJA_c, and 1e-5 for Yeast alpha and Natural Scene. Elsewhere 1e-5 is our guess
  by_dataset: { sja_c: 1.0, sja_c_released: 1.0, default: 1.0e-5 }

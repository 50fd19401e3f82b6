# @package _global_
defaults:
  - /recipe@method.cdl_ld: released

name: audit
title: What does CDL-LD's background depend on, and does the bound hold?
about: >-
  The released recipe on our splits and on two of the authors' three. On the authors' splits, seeds vary the
  training and not the rows. Their SJA_c file is misaligned, and serves only to compare with their program.

datasets: [sja_c, yeast_alpha, sja_c_released, yeast_alpha_released]
references: [cdl_ld, cdl_ld_renormalised, sa_iis, sa_iis_scaled, uniform, train_mean, untrained]

method:
  cdl_ld:
    title: CDL-LD (softmax targets)
  cdl_ld_renormalised:
    like: cdl_ld
    title: CDL-LD (renormalised targets)
    targets: renormalised
  sa_iis:
    title: SA-IIS (divided)
  sa_iis_scaled:
    like: sa_iis
    title: SA-IIS (scaled)
    append: scale

sections: [audit]

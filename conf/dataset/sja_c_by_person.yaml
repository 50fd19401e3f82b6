# No poser is in both the training and the test rows.
like: sja_c
title: SJA_c by person
split: groups

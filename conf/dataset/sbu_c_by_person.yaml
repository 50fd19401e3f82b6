# No person is in both the training and the test rows.
like: sbu_c
title: SBU_c by person
split: groups

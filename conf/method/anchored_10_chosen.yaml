like: anchored_10
title: Anchored-10 chosen
choose_anchors: true # as `cdlearn suggest` does

like: anchored_30
title: Anchored-30 chosen
choose_anchors: true

like: anchored_all
title: Anchored-30
anchors: 30

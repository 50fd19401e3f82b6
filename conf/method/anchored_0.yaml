like: anchored_all
title: Anchored-0
anchors: 0

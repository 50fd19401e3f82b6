like: anchored_all
title: Anchored-20
anchors: 20

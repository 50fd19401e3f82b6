like: anchored_all
title: Anchored-5
anchors: 5

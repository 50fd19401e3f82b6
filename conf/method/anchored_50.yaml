like: anchored_all
title: Anchored-50
anchors: 50

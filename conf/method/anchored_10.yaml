like: anchored_all
title: Anchored-10
anchors: 10

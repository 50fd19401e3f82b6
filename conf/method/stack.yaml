_target_: cdlearn.StackedLDL
title: Stack
accelerator: ${accelerator}

"""The commands of the rules. Each is a function that returns the paths that it wrote.

A rule runs again when its step's module changes, so steps that are slow have one of their own.
"""

_STEPS_BY_MODULE = {
    "setup": ("fetch", "configure", "check", "probe"),
    "data": ("construct", "split"),
    "encoding": ("encode",),
    "training": ("fit",),
    "scores": ("score", "score_study"),
    "exhibits": ("rank", "render", "report"),
    "paper": ("search_decay", "infer"),
    "tracking": ("track_fits", "track"),
}
MODULE_OF = {
    step: f"{__name__}.{module}" for module, steps in _STEPS_BY_MODULE.items() for step in steps
}

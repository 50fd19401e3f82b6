"""What a fit reports while it trains."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Curve = list[tuple[int, float]]  # steps and values


@dataclass
class Trace:
    """One fit, tuning included. Times are seconds since the epoch."""

    started: float = field(default_factory=time.time)
    ended: float | None = None
    reported: dict[str, Curve] = field(default_factory=dict)
    model: Any = None

    def add(self, step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self.reported.setdefault(name, []).append((step, float(value)))

    def end(self) -> None:
        """Let go of the model, or a job would hold those of all its splits."""
        self.reported, self.model, self.ended = self.curves(), None, time.time()

    def curves(self) -> dict[str, Curve]:
        """A model that reports no loss may keep it in `loss_curve_`. Another thread may call this during the fit."""
        curves = {name: list(curve) for name, curve in dict(self.reported).items()}
        if "loss" not in curves and len(losses := getattr(self.model, "loss_curve_", ())):
            curves["loss"] = [(step, float(loss)) for step, loss in enumerate(list(losses))]
        return curves


def thinned(curve: Curve, most: int) -> Curve:
    """Evenly spaced points, with the first and the last."""
    if len(curve) <= most:
        return curve
    return [curve[math.floor(place * (len(curve) - 1) / (most - 1) + 0.5)] for place in range(most)]

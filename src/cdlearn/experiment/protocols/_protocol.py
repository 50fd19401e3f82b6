"""What every protocol must say."""

import inspect
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from cdlearn._utils.arrays import Array
from cdlearn.errors import InputError
from cdlearn.metrics import DISTRIBUTION_METRICS, KNOWN_METRICS, Metric
from cdlearn.training import views
from cdlearn.training.specification import Anchors

_TRAITS = ("has_background", "recovers", "reports_pairs", "paired_test")


@dataclass(frozen=True)
class Protocol:
    """The rules of an experiment: what a method is shown, and what it is scored on.

    As it stands, it is plain label distribution learning. A subclass changes any of three steps,
    and says so in `caption`:

    - `prepare(data)` returns the `Dataset` whose D is the truth.
    - `split(data, seeds, test_fraction, by, folds)` returns `seeds * (folds or 1)` pairs of the
      numbers of the training rows and of the test rows.
    - `training_view(data, split, seed, anchors, by_groups)` returns all that a method, and its
      search, may see of a split: a dataclass with the fields X and D, among others.

    To take settings from its YAML, a subclass is a frozen dataclass with further fields.

    Parameters
    ----------
    name : str
        The id of its file in conf/protocol.
    anchors : int or "all"
        How many training rows show their background, where there is one.
    append : {"divide", "scale"}
        Under `paper`, how a row is made to sum to 1 once it has a background.
    noise : float
        Under `paper`, the noise on that background.
    """

    name: str
    anchors: Anchors
    append: str
    noise: float

    # As plain functions they are no part of a job's settings, so protocols share their fits.
    prepare = staticmethod(views.without_background)
    split = staticmethod(views.seeded_splits)
    training_view = staticmethod(views.training_view)

    metrics: ClassVar[dict[str, Metric]] = DISTRIBUTION_METRICS
    ignores: ClassVar[tuple[str, ...]] = ("anchors", "append", "noise")  # they have no effect
    has_background: ClassVar[bool] = False
    recovers: ClassVar[bool] = False  # whether the rows that are shown are those that are scored
    uses_anchor_mean: ClassVar[bool] = False  # whether `complete` does
    # Whether the report gives paired differences beside the rank tests.
    reports_pairs: ClassVar[bool] = False
    # For wins, ties and losses, unless `statistics.paired_test` names one.
    paired_test: ClassVar[str | None] = "corrected"

    def caption(self, baselines: Sequence[str]) -> str:
        """Say what the methods saw, for the captions of the tables.

        Parameters
        ----------
        baselines : sequence of str
            The titles of the methods that predict no background.

        Returns
        -------
        str
            A sentence or two.
        """
        if type(self) is Protocol:
            return "No label is hidden, and no method sees test truth."
        return f"Under the protocol ‘{self.name}’."

    def complete(self, D: Array, true_background: Array, anchor_mean: float, seed: int) -> Array:
        """Give a background to the predictions of a method that has none, if the truth has one.

        Parameters
        ----------
        D : ndarray of shape (rows, labels)
            The predictions for the test rows.
        true_background : ndarray of shape (rows,)
            Their true backgrounds.
        anchor_mean : float
            The mean background of the anchors.
        seed : int
            The number of the split.

        Returns
        -------
        ndarray of shape (rows, labels + 1)
            Rows that sum to 1.
        """
        raise InputError(f"The protocol '{self.name}' keeps a background, so it needs `complete`.")

    def describe_completion(self) -> str:
        """Say what background `complete` gives, in a few words for a table's cell."""
        return "none"


def traits_of(protocol: Protocol) -> dict[str, Any]:
    """Return what decides an experiment's tables, as values that JSON can hold."""
    if any(KNOWN_METRICS.get(name) != metric for name, metric in protocol.metrics.items()):
        raise InputError(
            f"The protocol '{protocol.name}' may list only built-in metrics. Put your own in "
            "conf/metric."
        )
    return {name: getattr(protocol, name) for name in _TRAITS} | {
        "metrics": [*protocol.metrics],
        "has_usual_splits": protocol.split is views.seeded_splits,
    }


def reference_to(protocol: Protocol, step: str) -> str:
    """Return the name by which a job finds one of the three steps. `step_named` undoes this."""
    function = getattr(protocol, step)
    if not inspect.ismethod(function):
        return f"{function.__module__}:{function.__qualname__}"
    kind = type(protocol)
    return f"{kind.__module__}:{kind.__qualname__}.{step} {json.dumps(asdict(protocol))}"


def module_of(protocol: Protocol, step: str) -> str:
    """Return the module whose code decides what a step does."""
    return reference_to(protocol, step).partition(":")[0]

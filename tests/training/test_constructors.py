"""Foreign classes are seeded, and the settings on record are the ones that they used."""

import random

import numpy as np
import pytest

from cdlearn import InputError
from cdlearn.training.fitting import fit_one
from cdlearn.training.specification import MethodSpec
from cdlearn.training.views import TrainingView


class Base:
    def __init__(self, random_state=None):
        self.rng = np.random.default_rng(random_state)

    def fit(self, X, D):
        self.drawn = self.rng.random()

    def predict(self, X):
        return np.full((len(X), 3), 1 / 3)


class Forwards(Base):
    def __init__(self, k=5, **kwargs):
        super().__init__(**kwargs)


class LooksUp(Base):
    def __init__(self, **kwargs):
        self.rng, self.depth = np.random.default_rng(kwargs.get("random_state")), kwargs.get("levels")


class Swallows(Base):
    def __init__(self, k=5, **kwargs):
        pass

    def fit(self, X, D):
        self.drawn = np.random.rand() + random.random()  # noqa: NPY002


class KeepsForLater(Swallows):
    def __init__(self, **kwargs):
        self.options = kwargs


class DropsThem(Base):
    def __init__(self, **kwargs):
        super().__init__()


def spec(kind, **settings):
    return MethodSpec({"_target_": f"{__name__}.{kind.__name__}", **settings})


@pytest.mark.parametrize("kind", [Forwards, LooksUp, Swallows, KeepsForLater])
def test_the_seed_decides(kind, toy):
    view = TrainingView(*toy, np.full(60, np.nan), None, None)
    first, again, other = (fit_one(spec(kind), view, seed).estimator.wrapped.drawn for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize(
    ("kind", "given", "used"),
    [
        (Forwards, {}, {"k": 5, "random_state": 3}),
        (LooksUp, {"levels": 2}, {"levels": 2, "random_state": 3}),
        (KeepsForLater, {"C": 2, "other_keys": ["C"]}, {"C": 2}),
        (KeepsForLater, {"C": 2, "other_keys": True, "files": []}, {"C": 2}),
    ],
)
def test_what_was_used(kind, given, used):
    found = spec(kind, **given)
    assert found.used(found.build(3), 3, {}) == {"_target_": f"{__name__}.{kind.__name__}", **used}


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        (Forwards, {"kk": 2}),
        (LooksUp, {"level": 1}),
        (Swallows, {"kk": {"tune": [1, 2]}}),
        (KeepsForLater, {"C": 2}),
        (KeepsForLater, {"kl_wieght": 2, "other_keys": ["kl_weight"]}),
        (DropsThem, {"random_state": 2}),
    ],
)
def test_a_key_that_only_kwargs_would_take_is_refused(kind, given):
    with pytest.raises(InputError, match=rf"other_keys: \[{next(iter(given))}\]"):
        spec(kind, **given).check()

"""Turn a method's settings into a model."""

import inspect
import sys
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate

from cdlearn._types import Scale
from cdlearn.errors import InputError, suggestion


class Recipe:
    """A class with fixed settings, and a grid of those that are marked {tune: [...]}."""

    def __init__(self, settings: dict[str, Any], scale: Scale | None = None) -> None:
        self.grid = {
            key: value["tune"] for key, value in settings.items() if isinstance(value, dict) and "tune" in value
        }
        self.fixed = {key: value for key, value in settings.items() if key not in self.grid}
        if self.fixed.get("scale") == "dataset":
            self.fixed["scale"] = scale
        if (here := str(Path.cwd())) not in sys.path:
            sys.path.append(here)  # last, so that a file of the user's cannot shadow a library

    def build(self, seed: int, **chosen: Any) -> Any:
        settings = self.fixed | chosen
        target = settings["_target_"]
        try:
            accepted = inspect.signature(get_object(target)).parameters
        except ImportError as error:
            raise InputError(f"Cannot import {target}: {error.__cause__ or error}") from error
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
            for key in settings:
                if not key.startswith("_") and key not in accepted:
                    raise InputError(f"{target} has no setting '{key}'. {suggestion(key, accepted)}")
        if "random_state" in accepted:
            settings.setdefault("random_state", seed)
        try:
            model = instantiate(settings, _convert_="all")
        except InstantiationException as error:
            raise InputError(f"Cannot create {target}: {error.__cause__ or error}") from error
        if not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise InputError(f"{target} needs the methods fit(X, D) and predict(X).")
        return _adapt_scikit_learn(model, seed) if type(model).__module__.startswith("sklearn.") else model

    def check(self) -> None:
        """Build it with every value of the grid, so that a bad setting stops the run before any training."""
        first = {key: values[0] for key, values in self.grid.items()}
        for chosen in (
            first,
            *(first | {key: value} for key, values in self.grid.items() for value in values[1:]),
        ):
            model = self.build(0, **chosen)
            if hasattr(model, "_check_settings"):
                model._check_settings()


def _adapt_scikit_learn(model: Any, seed: int) -> Any:
    from sklearn.multioutput import MultiOutputRegressor
    from sklearn.utils import get_tags

    unseeded = [key for key, value in model.get_params().items() if key.endswith("__random_state") and value is None]
    model.set_params(**dict.fromkeys(unseeded, seed))
    return model if get_tags(model).target_tags.multi_output else MultiOutputRegressor(model)

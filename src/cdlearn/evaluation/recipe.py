"""Turn a method's settings into a model."""

import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from hydra.utils import get_object, instantiate

from cdlearn._types import Scale
from cdlearn.errors import InputError, suggestion

Settings = Mapping[str, Any]  # `_target_` and its arguments, which may be anything


def locate(target: str) -> Any:
    """The class or function that a `_target_` names. It may lie in the working folder."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # last, so that a file of the user's cannot shadow a library
    try:
        return get_object(target)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot import {target}: {error.__cause__ or error}") from error


def substitute(value: Any, marker: str, choose: Callable[[str, Any], Any], path: str = "") -> Any:
    """Replace each {marker: options}, at any depth, by choose(its dotted path, options)."""
    if isinstance(value, Mapping):
        if marker in value:
            return choose(path.lstrip("."), value[marker])
        return {key: substitute(item, marker, choose, f"{path}.{key}") for key, item in value.items()}
    if isinstance(value, list):
        return [substitute(item, marker, choose, f"{path}.{place}") for place, item in enumerate(value)]
    return value


class Recipe:
    """A class with its settings. `grid` has the values of those that are marked {tune: [...]}."""

    def __init__(self, settings: Settings, scale: Scale | None = None) -> None:
        self._settings = {**settings, "scale": scale} if settings.get("scale") == "dataset" else settings
        self.grid: dict[str, list[Any]] = {}
        substitute(self._settings, "tune", self.grid.setdefault)
        for name, values in self.grid.items():
            if not (isinstance(values, list) and values):
                raise InputError(f"{name}: `tune` takes a list of values; got {values!r}.")

    def settings(self, chosen: Settings) -> dict[str, Any]:
        """A tuned setting that is not in `chosen` takes its first value."""
        return substitute(self._settings, "tune", lambda name, values: chosen.get(name, values[0]))

    def build(self, seed: int, chosen: Settings | None = None) -> Any:
        arguments = self.settings(chosen or {})
        target = arguments.pop("_target_")
        create = locate(target)
        accepted = inspect.signature(create).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
            for key in arguments:
                if not key.startswith("_") and key not in accepted:
                    raise InputError(f"{target} has no setting '{key}'. {suggestion(key, accepted)}")
        if "random_state" in accepted:
            arguments.setdefault("random_state", seed)
        # Hydra takes longer than a small fit, so it is called only where it has something to do.
        is_flat = not any(key.startswith("_") or isinstance(value, dict | list) for key, value in arguments.items())
        try:
            model = create(**arguments) if is_flat else instantiate({"_target_": target, **arguments}, _convert_="all")
        except Exception as error:
            raise InputError(f"Cannot create {target}: {error.__cause__ or error}") from error
        if not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise InputError(f"{target} needs the methods fit(X, D) and predict(X).")
        return _adapt_scikit_learn(model, seed) if type(model).__module__.startswith("sklearn.") else model

    def check(self) -> None:
        """Build it with every value of the grid, so that a bad setting stops the run before any training."""
        for chosen in [{}, *({name: value} for name, values in self.grid.items() for value in values[1:])]:
            model = self.build(0, chosen)
            if hasattr(model, "_check_settings"):
                model._check_settings()


def _adapt_scikit_learn(model: Any, seed: int) -> Any:
    from sklearn.multioutput import MultiOutputRegressor
    from sklearn.utils import get_tags

    unseeded = [key for key, value in model.get_params().items() if key.endswith("__random_state") and value is None]
    model.set_params(**dict.fromkeys(unseeded, seed))
    return model if get_tags(model).target_tags.multi_output else MultiOutputRegressor(model)

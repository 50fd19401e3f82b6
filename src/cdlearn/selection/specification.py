"""Turn a method's settings into a model."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from hydra.utils import instantiate

from cdlearn._utils.importing import locate
from cdlearn._utils.types import Scale
from cdlearn.errors import InputError, suggestion
from cdlearn.features.raw_columns import RawColumn
from cdlearn.methods.foreign import is_method, ready_to_fit
from cdlearn.methods.neural.module_classes import lightning_package
from cdlearn.selection import constructors

Settings = Mapping[str, Any]  # `_target_` and its arguments, which may be anything


def substitute(value: Any, marker: str, choose: Callable[[str, Any], Any], path: str = "") -> Any:
    """Replace each {marker: options, ...}, at any depth, by choose(its dotted path, that mapping)."""
    if isinstance(value, Mapping):
        if marker in value:
            return choose(path.lstrip("."), value)
        return {key: substitute(item, marker, choose, f"{path}.{key}") for key, item in value.items()}
    if isinstance(value, list):
        return [substitute(item, marker, choose, f"{path}.{place}") for place, item in enumerate(value)]
    return value


class Recipe:
    """A class with its settings. `grid` has the values of those that are marked {tune: [...]}."""

    def __init__(self, settings: Settings, scale: Scale | None = None, raw_columns: Sequence[RawColumn] = ()) -> None:
        self._settings = {**settings, "scale": scale} if settings.get("scale") == "dataset" else settings
        if settings.get("encoder") == "dataset" and len(raw_columns) == 1:
            self._settings = {**self._settings, "encoder": raw_columns[0].pinned_encoder, "kind": raw_columns[0].kind}
        searches: dict[str, Settings] = {}
        substitute(self._settings, "tune", searches.setdefault)
        self.grid = {name: search["tune"] for name, search in searches.items()}
        self.joint = [name for name, search in searches.items() if search.get("jointly")]
        for name, values in self.grid.items():
            if not (isinstance(values, list) and values):
                raise InputError(f"{name}: `tune` takes a list of values; got {values!r}.")

    @property
    def most_trials(self) -> int:
        """How many fits its search may take."""
        one_by_one = sum(len(values) - 1 for name, values in self.grid.items() if name not in self.joint)
        return math.prod(len(self.grid[name]) for name in self.joint) + one_by_one if self.grid else 0

    @property
    def reads_raw(self) -> bool:
        """Whether the class takes texts or pictures themselves."""
        return getattr(locate(self._settings["_target_"]), "reads_raw", False)

    def settings(self, chosen: Settings) -> dict[str, Any]:
        """A tuned setting that is not in `chosen` takes its first value."""
        return substitute(self._settings, "tune", lambda name, search: chosen.get(name, search["tune"][0]))

    def build(self, seed: int, chosen: Settings | None = None) -> Any:
        target, arguments = self._arguments(seed, chosen or {})
        create = locate(target)
        if lightning_package(create):
            return _network(create, arguments)
        _refuse_unknown(target, create, arguments)
        # Hydra takes longer than a small fit, so it is called only where it has something to do.
        is_flat = not any(key.startswith("_") or _holds_a_mapping(value) for key, value in arguments.items())
        try:
            model = create(**arguments) if is_flat else instantiate({"_target_": target, **arguments}, _convert_="all")
        except Exception as error:
            raise InputError(f"Cannot create {target}: {error.__cause__ or error}") from error
        if not is_method(model):
            raise InputError(f"{target} needs the methods fit(X, D) and predict(X), or must be a LightningModule.")
        return ready_to_fit(model, seed) if type(model).__module__.startswith("sklearn.") else model

    def used(self, model: Any, seed: int, chosen: Settings) -> tuple[dict[str, Any], list[str]]:
        """The settings that this model was built with, defaults included, and the names of any that it swallowed."""
        target, given = self._arguments(seed, chosen)
        create = locate(target)
        defaults, ours = constructors.plain_defaults(create), {}
        if lightning_package(create):
            ours = constructors.plain_defaults(type(model))
            del ours["arguments"]
            model = model.module_
        swallowed = [
            name
            for name in given
            if not (name in ours or name.startswith("_"))
            and not (constructors.asks_for(create, name) or constructors.holds(model, name))
        ]
        settings = ours | defaults | {"_target_": target} | given | dict(chosen)
        return {name: value for name, value in settings.items() if name not in swallowed}, swallowed

    def _arguments(self, seed: int, chosen: Settings) -> tuple[str, dict[str, Any]]:
        arguments = self.settings(chosen)
        create = locate(target := arguments.pop("_target_"))
        if lightning_package(create) or constructors.asks_for(create, "random_state"):
            arguments.setdefault("random_state", seed)
        return target, arguments

    def check(self) -> None:
        """Build it with every value of the grid, so that a bad setting stops the run before any training."""
        for chosen in [{}, *({name: value} for name, values in self.grid.items() for value in values[1:])]:
            model = self.build(0, chosen)
            if hasattr(model, "_check_settings"):
                model._check_settings()


def _holds_a_mapping(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_holds_a_mapping, value)))


def refuse_reserved(target: str, keys: Iterable[str]) -> None:
    """Refuse any of these keys, which cdlearn keeps for itself, that the class or function takes too."""
    for key in keys:
        if constructors.asks_for(locate(target), key):
            raise InputError(
                f"`{key}` is a key that cdlearn reads itself, so it would not reach the argument of that name of "
                f"{target}. Give the argument another name, or leave the key out."
            )


def _refuse_unknown(target: str, create: Any, names: Iterable[str], more: Iterable[str] = ()) -> None:
    known = [*constructors.named_settings(create), *more]
    for name in () if constructors.takes_any(create) else names:
        if not name.startswith("_") and name not in known:
            raise InputError(f"{target} has no setting '{name}'. {suggestion(name, known)}")


def _network(module: type, settings: Settings) -> Any:
    """One mapping holds the module's arguments and those of its training. A name that both have goes to both."""
    from cdlearn.methods.neural.network import Network

    ours = set(constructors.named_settings(Network)) - {"module", "arguments"}
    _refuse_unknown(module.__name__, module, settings, sorted(ours))
    values = instantiate(dict(settings), _convert_="all")
    arguments = {key: value for key, value in values.items() if key not in ours or constructors.asks_for(module, key)}
    return Network(module, arguments, **{key: value for key, value in values.items() if key in ours})

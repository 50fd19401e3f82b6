"""A method's specification: its class and settings, and how an estimator is built from them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from cdlearn._utils import importing
from cdlearn._utils.arrays import Scale
from cdlearn._utils.importing import lightning_package, locate, overrides
from cdlearn._utils.markers import find_marked, substitute
from cdlearn.errors import InputError, suggestion
from cdlearn.features.schema import RawColumn
from cdlearn.methods.abilities import Abilities, Method
from cdlearn.training.criterion import Criterion
from cdlearn.training.search_space import Range, checked_trials, values_of

Settings = Mapping[str, Any]  # `_target_` and its arguments, which may be anything
Anchors = int | Literal["all"]  # how many training backgrounds a method is shown

# They do not go to the class.
_RESERVED_KEYS = ("title", "sees", "anchors", "append", "choose_anchors", "predictions")
# They stay among the settings, but go only to a class that names them.
_ABOUT_THE_SETTINGS = ("files", "other_keys", "trials", "tuning_metric")
_RAW_INPUTS = ("raw", "both")
_OF_VALIDATION = ("validation_fraction", "monitor", "monitor_mode", "patience")
USUAL_RESOURCES = {"mem_mb": 4000, "runtime": 120, "gpu": 0}


@dataclass(frozen=True)
class MethodSpec:
    """A class with its settings, and how many anchors it is shown.

    A setting may be marked `{tune: ...}`, to be searched, or `{by_dataset: {...}}`. `scale` and
    `encoder` may be "dataset". `on_dataset` and `with_data` resolve the last two kinds before an
    estimator is built.
    """

    settings: Settings
    title: str = ""
    anchors: Anchors = "all"
    choose_anchors: bool = False  # by `suggest_anchors`, and not at random
    reserved: Sequence[str] = ()  # the keys of its entry that were kept from the class
    template: Any = None  # an estimator to copy, where no `_target_` names a class

    @classmethod
    def from_entry(cls, entry: Mapping[str, Any], anchors: Anchors = "all") -> Self:
        """Make one from what a file of conf/method holds.

        `anchors` applies unless the entry says otherwise.
        """
        reserved = [key for key in entry if key in _RESERVED_KEYS]
        if job_resources(entry):
            reserved.append("resources")
        settings = {key: value for key, value in entry.items() if key not in reserved}
        return cls(
            settings={} if "predictions" in entry else settings,
            title=entry["title"],
            anchors=entry.get("anchors", anchors),
            choose_anchors=entry.get("choose_anchors", False),
            reserved=tuple(reserved),
        )

    @classmethod
    def from_estimator(cls, estimator: Method) -> Self:
        """Make one that builds copies of an estimator.

        One of ours gets the data's scale and encoder if it has none.
        """
        from cdlearn.methods.adapters.foreign import is_method
        from cdlearn.methods.base import DistributionEstimator

        if not is_method(estimator):
            raise InputError(
                "The method must be an id, a mapping, or an object with `fit` and `predict`; got "
                f"{estimator!r}. Wrap a LightningModule's class in cdlearn.Network."
            )
        own = (
            estimator.get_params(deep=False) if isinstance(estimator, DistributionEstimator) else {}
        )
        unset = [name for name in ("scale", "encoder") if name in own and own[name] is None]
        return cls(dict.fromkeys(unset, "dataset"), type(estimator).__name__, template=estimator)

    def on_dataset(self, dataset: str) -> Self:
        """Return the specification with the values that `by_dataset` gives this data set."""

        def without_by_dataset(name: str, marked: Settings) -> Settings:
            return {key: value for key, value in marked.items() if key != "by_dataset"}

        def value_here(name: str, marked: Settings) -> Any:
            values = marked["by_dataset"]
            if not isinstance(values, dict) or "default" not in values:
                raise InputError(
                    f"{self.title}: `by_dataset` in {name} needs a value under `default`."
                )
            return values.get(dataset, values["default"])

        # Hydra merges an override into the mapping that it replaces, so a setting can hold both
        # markers.
        settings = substitute(self.settings, "tune", without_by_dataset)
        return replace(self, settings=substitute(settings, "by_dataset", value_here))

    def with_data(
        self,
        scale: Scale | None = None,
        raw_columns: Sequence[RawColumn] = (),
        n_with_units: int = 0,
    ) -> Self:
        """Return the specification with what it asks to know of the data."""
        settings = dict(self.settings)
        if settings.get("scale") == "dataset":
            settings["scale"] = scale
        if settings.get("encoder") == "dataset" and len(raw_columns) == 1:
            if raw_columns[0].further:
                raise InputError(f"{self.title} trains one encoder, so it cannot take several.")
            settings |= {"encoder": raw_columns[0].pinned_encoder, "kind": raw_columns[0].kind}
        if self.takes_raw_items and len(raw_columns) == 1:
            settings["item_kind"] = raw_columns[0].kind
        if n_with_units and self._takes("n_with_units"):
            settings.setdefault("n_with_units", n_with_units)
        widths = [part.width for column in raw_columns for part in column.by_encoder if part.width]
        if len(widths) + bool(n_with_units) > 1 and self._takes("encoder_widths"):
            settings.setdefault("encoder_widths", widths)
        return replace(self, settings=settings)

    def without_columns(self) -> Self:
        """Return it for the same data's embeddings alone."""
        settings = {key: value for key, value in self.settings.items() if key != "n_with_units"}
        if len(settings.get("encoder_widths", ())) == 1:
            del settings["encoder_widths"]
        return replace(self, settings=settings)

    @property
    def takes_raw_items(self) -> bool:
        """Whether it is a network that needs texts or pictures, and no features of them."""
        return self.settings.get("inputs", getattr(self.template, "inputs", None)) in _RAW_INPUTS

    def _takes(self, name: str) -> bool:
        if self.template is not None:
            return getattr(self.template, name, None) == 0
        target = self.settings.get("_target_")
        return target is not None and name in importing.named_settings(locate(target))

    @cached_property
    def grid(self) -> dict[str, list[Any]]:
        """The values to search, by the dotted name of their setting. A range has its two ends."""
        searches = find_marked(self.settings, "tune")
        return {name: values_of(name, search) for name, search in searches.items()}

    @cached_property
    def ranges(self) -> dict[str, Range]:
        """The settings of the grid that may take any value between its two."""
        searches = find_marked(self.settings, "tune")
        return {
            name: Range.of(name, search["tune"])
            for name, search in searches.items()
            if isinstance(search["tune"], Mapping)
        }

    @cached_property
    def criterion(self) -> Criterion | None:
        """The metric that its search goes by, if that is not KL."""
        asked = self.settings.get("tuning_metric")
        return Criterion.of(asked) if isinstance(asked, Mapping) else None

    @cached_property
    def joint(self) -> list[str]:
        """The settings of the grid that are searched in every combination."""
        return self._searched("jointly")

    @cached_property
    def stopping_early(self) -> list[str]:
        """The settings whose search ends at the first value that is no better than the last."""
        return self._searched("stop_early")

    def _searched(self, how: str) -> list[str]:
        searches = {} if self.ranges else find_marked(self.settings, "tune")
        return [name for name, search in searches.items() if search.get(how)]

    @property
    def most_trials(self) -> int:
        """How many fits its search may take."""
        if not self.grid:
            return 0
        if self.ranges:
            return checked_trials(self.settings.get("trials"), self.title)
        combinations = math.prod(len(self.grid[name]) for name in self.joint)
        one_by_one = sum(
            len(values) - 1 for name, values in self.grid.items() if name not in self.joint
        )
        return combinations + one_by_one

    @cached_property
    def abilities(self) -> Abilities:
        """What its estimators take, and what they are known to give before they are fitted."""
        from cdlearn.methods.adapters.foreign import adapted

        if not self.settings and self.template is None:  # its predictions were made elsewhere
            return Abilities()
        return adapted(self.build(seed=0)).abilities

    def build(self, seed: int, chosen: Settings | None = None) -> Any:
        """Make a new estimator. A tuned setting that is not in `chosen` takes its first value."""
        from cdlearn.methods.adapters.foreign import is_from_scikit_learn, is_method, ready_to_fit

        if self.template is not None:
            return ready_to_fit(self._copy_of_template(), seed)
        target, arguments = self._arguments(seed, chosen or {})
        create = locate(target)
        other_keys = self.settings.get("other_keys", [])
        if lightning_package(create):
            return _network(create, arguments, other_keys)
        _refuse_unknown(target, create, arguments, other_keys)
        try:
            estimator = _create(target, arguments)
        except Exception as error:
            raise InputError(f"Cannot create {target}: {error.__cause__ or error}") from error
        if not is_method(estimator):
            raise InputError(
                f"{target} needs the methods fit(X, D) and predict(X), or must be a "
                "LightningModule. For label enhancement, fit_transform(X, Y) is enough."
            )
        if is_from_scikit_learn(estimator):
            return ready_to_fit(estimator, seed)
        return estimator

    def check(self) -> None:
        """Build it with every value of the grid, so that a bad one stops the run early."""
        self._check_search()
        other_values = [{name: value} for name, values in self.grid.items() for value in values[1:]]
        for chosen in [{}, *other_values]:
            estimator = self.build(0, chosen)
            if hasattr(estimator, "_rules"):  # it is one of ours
                estimator._check_settings()

    def _check_search(self) -> None:
        if self.grid and self.ranges:
            checked_trials(self.settings.get("trials"), self.title)
            refuse_reserved(self.settings["_target_"], ["trials"])
        # Without any search it passes, since a sweep or an override may have fixed the value.
        elif self.grid and "trials" in self.settings and not self._takes("trials"):
            raise InputError(
                "`trials` has no effect without a range, such as {tune: {low: 0.01, high: 1.0}}. "
                "Every value of a list is tried."
            )
        if self.criterion:
            refuse_reserved(self.settings["_target_"], ["tuning_metric"])

    def refuse_clashes(self, name: str) -> None:
        """Refuse a reserved key that the class takes too: it would run with its default."""
        if "_target_" in self.settings:
            title_was_given = self.title != name
            refuse_reserved(
                self.settings["_target_"],
                [key for key in self.reserved if key != "title" or title_was_given],
            )

    def used(self, estimator: Any, seed: int, chosen: Settings) -> dict[str, Any]:
        """Return the settings, defaults included, of an estimator that `build` made."""
        target, given = self._arguments(seed, chosen)
        create = locate(target)
        of_network = {}
        if lightning_package(create):
            of_network = importing.plain_defaults(type(estimator))
            of_network["batch_size"] = estimator.rows_in_a_batch
            for key in _unused_by(estimator):
                del of_network[key]
        defaults = of_network | importing.plain_defaults(create)
        return defaults | {"_target_": target} | given | dict(chosen)

    def _arguments(self, seed: int, chosen: Settings) -> tuple[str, dict[str, Any]]:
        arguments = substitute(
            self.settings, "tune", lambda name, search: chosen.get(name, self.grid[name][0])
        )
        target = arguments.pop("_target_")
        create = locate(target)
        if lightning_package(create) or importing.asks_for(create, "random_state"):
            arguments.setdefault("random_state", seed)
        for key in _ABOUT_THE_SETTINGS:
            if key in arguments and not importing.asks_for(create, key):
                del arguments[key]
        return target, arguments

    def _copy_of_template(self) -> Any:
        from sklearn.base import clone

        estimator = clone(self.template, safe=False)
        _refuse_unknown(self.title, type(estimator), self.settings)
        return estimator.set_params(**self.settings) if self.settings else estimator


class FitJob(NamedTuple):
    """All the settings of one method on one data set, as values that JSON can hold."""

    experiment: str
    dataset: str
    method: str
    settings: Settings  # the method's class and arguments
    view: str  # the protocol's function that says what training sees, as module:function
    anchors: Anchors = "all"  # how many training backgrounds are shown
    choose_anchors: bool = False  # and do not draw them at random
    by_groups: bool = False  # whether training is shown the groups
    damage: Mapping[str, float] | None = None  # what is done to the training rows
    predictions: str | None = None  # in place of a fit, a folder of seed0.csv and so on
    n_models: int = 0  # how many seeds' models are kept
    reuses: bool = False  # whether to take the published scores, if they are of the same fit
    probe: str | None = None  # the file with the probe's finding, if the code has changed


def _unused_by(network: Any) -> list[str]:
    """Return the settings of a `Network` that say nothing of how this one was trained."""
    unused = ["arguments", "datamodule", "datamodule_arguments", "item_kind"]
    unused += {"features": ["inputs"], "raw": ["scaling"], "both": []}[network.inputs]
    if not overrides(network.module, "validation_step"):
        unused += _OF_VALIDATION
    return [*unused, "batch_size"] if network.datamodule else unused


def job_resources(entry: Mapping[str, Any]) -> Mapping[str, int]:
    """Return the entry's `resources` if they are a job's.

    Any other value of that name is an argument of the class.
    """
    resources = entry.get("resources")
    if isinstance(resources, Mapping) and not set(resources).isdisjoint(USUAL_RESOURCES):
        return resources
    return {}


def _create(target: str, arguments: Settings) -> Any:
    """Call the target.

    Hydra takes longer than a small fit, so it is asked only where there is more to do.
    """
    bare_targets = {
        key: value
        for key, value in arguments.items()
        if isinstance(value, dict) and [*value] == ["_target_"]
    }
    others = {key: value for key, value in arguments.items() if key not in bare_targets}
    if any(key.startswith("_") or _holds_a_mapping(value) for key, value in others.items()):
        return _instantiate({"_target_": target, **arguments})
    return locate(target)(
        **others, **{key: locate(value["_target_"])() for key, value in bare_targets.items()}
    )


def _instantiate(settings: Settings) -> Any:
    from hydra.utils import instantiate

    return instantiate(dict(settings), _convert_="all")


def _holds_a_mapping(value: Any) -> bool:
    return isinstance(value, dict) or (
        isinstance(value, list) and any(map(_holds_a_mapping, value))
    )


def refuse_reserved(target: str, keys: Iterable[str]) -> None:
    """Refuse any of these keys, which are cdlearn's, that the class or function takes too."""
    for key in keys:
        if importing.asks_for(locate(target), key):
            raise InputError(
                f"`{key}` is a key that cdlearn reads itself, so it would not reach the argument "
                f"of that name of {target}. Give the argument another name, or leave the key out."
            )


def _refuse_unknown(
    target: str,
    create: Any,
    names: Iterable[str],
    other_keys: bool | Sequence[str] = (),
    of_training: Iterable[str] = (),
) -> None:
    """Refuse a setting that nothing asks for, even if **kwargs would swallow it."""
    has_kwargs = importing.takes_any(create)
    if has_kwargs and other_keys is True:
        return
    listed = other_keys if has_kwargs and not isinstance(other_keys, bool) else ()
    known = [*importing.named_settings(create), *listed, *of_training]
    for name in names:
        if name.startswith("_") or name in known or importing.asks_for(create, name):
            continue
        message = f"{target} has no setting '{name}'. {suggestion(name, known)}"
        if has_kwargs:
            message += f" If its **kwargs use it, add `other_keys: [{name}]` to the method's YAML."
        raise InputError(message)


def _network(module: type, settings: Settings, other_keys: bool | Sequence[str]) -> Any:
    """Wrap a LightningModule's class in a `Network`.

    One mapping holds the module's arguments and those of its training. A name that both have goes
    to both.
    """
    from cdlearn.methods.adapters.network import Network

    ours = set(importing.named_settings(Network)) - {"module", "arguments", "datamodule_arguments"}
    if importing.asks_for(module, "inputs") and settings.get("inputs") not in _RAW_INPUTS:
        ours.remove("inputs")  # the module means something else by it
    _refuse_unknown(module.__name__, module, settings, other_keys, sorted(ours))
    for key in () if overrides(module, "validation_step") else _OF_VALIDATION:
        if settings.get(key) and not importing.asks_for(module, key):
            raise InputError(
                f"`{key}` has no effect, since {module.__name__} has no validation_step. Add one, "
                "or leave the key out."
            )
    scales_nothing = settings.get("inputs") == "raw" and not importing.asks_for(module, "scaling")
    if scales_nothing and "scaling" in settings:
        raise InputError("`scaling` has no effect on raw inputs. Leave it out.")
    values = _instantiate({key: value for key, value in settings.items() if key != "datamodule"})
    arguments = {
        key: value
        for key, value in values.items()
        if key not in ours or importing.asks_for(module, key)
    }
    of_training = {key: value for key, value in values.items() if key in ours}
    return Network(module, arguments, **of_training, **_datamodule(settings.get("datamodule")))


def _datamodule(settings: Any) -> dict[str, Any]:
    """Return a datamodule's class and arguments. It is made later, once there are rows for it."""
    if settings is None:
        return {}
    if not (isinstance(settings, Mapping) and "_target_" in settings):
        raise InputError("`datamodule` needs a `_target_`, which names a LightningDataModule.")
    kind = locate(settings["_target_"])
    _refuse_unknown(settings["_target_"], kind, settings)
    arguments = {key: value for key, value in settings.items() if key != "_target_"}
    return {"datamodule": kind, "datamodule_arguments": _instantiate(arguments)}

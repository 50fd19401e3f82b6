"""Find bad settings before any job starts."""

import json
import sys
from collections.abc import Iterable, Mapping

from cdlearn.benchmark.named_files import files_digest
from cdlearn.errors import InputError
from cdlearn.experiment.settings import DatasetSource, Experiment, Participant
from cdlearn.experiment.studies import base_method
from cdlearn.features.embeddings.hub import require_extra
from cdlearn.training.specification import MethodSpec, refuse_reserved


def check_settings(experiment: Experiment) -> None:
    """What can be checked without importing any method."""
    if any(map(experiment.is_encoded, experiment.datasets)):
        require_extra()
    if experiment.reuses_published and experiment.user_metrics:
        print(
            "Warning: every method is fitted, since the published scores lack your own metrics.",
            file=sys.stderr,
        )
    for metric in experiment.user_metrics:
        files_digest(metric.settings)
    for name, method in (experiment.methods | experiment.variants).items():
        files_digest(method.settings_on("default"))
        check_budget(experiment, name, method)
        for dataset, source in experiment.datasets.items():
            if name not in experiment.methods_on(dataset):
                continue
            check_inputs(name, method, source)
            files = method.prediction_files(dataset, experiment.n_splits)
            if absent := [path for path in files if not path.is_file()]:
                raise InputError(
                    f"The method '{name}' has no predictions in {absent[0]}. See `cdlearn export "
                    "--help`."
                )


def check_inputs(name: str, method: Participant, source: DatasetSource) -> None:
    """Refuse a method of raw inputs on a data set that has none."""
    if method.spec.takes_raw_items and not source.needs_encoding:
        raise InputError(
            f"The method '{name}' takes raw inputs, but {source.title} has only features, and no "
            "texts or pictures."
        )


def check_budget(experiment: Experiment, name: str, method: Participant) -> None:
    """Refuse a search that could take more trial fits than the experiment allows."""
    if (budget := experiment.tuning_budget) is None:
        return
    most = max(method.spec.on_dataset(dataset).most_trials for dataset in experiment.datasets)
    if most > budget:
        raise InputError(
            f"Tuning the method '{name}' could take {most} trial fits, but every method has a "
            f"budget of {budget}. Shorten its search, or raise tuning_budget."
        )


def check_code(
    experiment: Experiment, methods: Mapping[str, Participant], fits: Iterable[tuple[str, str]]
) -> None:
    """Build the methods that are about to be fitted, so that a bad setting stops the run early.

    Only those are checked, since importing scikit-learn takes seconds.
    """
    distinct = {(name, json.dumps(methods[name].settings_on(dataset))) for dataset, name in fits}
    for name, settings in sorted(distinct):
        try:
            methods[name].spec.refuse_clashes(base_method(name))
            if methods[name].spec.settings:
                spec = MethodSpec(json.loads(settings)).with_data()
                spec.check()
                _check_effects(methods[name], spec)
        except InputError as error:
            raise InputError(f"Method '{name}': {error}") from None
    for metric in experiment.user_metrics:
        has_title = experiment.metrics[metric.id].title != metric.id
        refuse_reserved(
            metric.settings["_target_"], ["higher_is_better", *(["title"] if has_title else [])]
        )


def _check_effects(method: Participant, spec: MethodSpec) -> None:
    """Refuse a key that neither the class nor the protocol would look at."""
    abilities = spec.abilities
    if spec.takes_raw_items and not abilities.takes_raw_inputs:
        raise InputError("`inputs: raw` is for a LightningModule. Give the argument another name.")
    if abilities.only_recovers and not method.protocol.recovers:
        raise InputError(
            "It recovers its own rows' distributions and predicts no others, so it needs "
            "protocol.name=enhancement."
        )
    if abilities.only_recovers and spec.grid:
        raise InputError(
            "It cannot be tuned: it predicts no held-out rows, and may never see the "
            "distributions. Give each setting one value, and vary them in `sweeps`."
        )
    if "append" in method.spec.reserved and abilities.gives_background:
        raise InputError("`append` has no effect, since it predicts a background of its own.")
    asks_for_anchors = "anchors" in method.spec.reserved and method.spec.anchors != 0
    # A search is scored with the anchors' mean.
    reads_anchors = abilities.takes_backgrounds or method.protocol.uses_anchor_mean or spec.grid
    if asks_for_anchors and not reads_anchors:
        raise InputError(
            f"`anchors` has no effect under `{method.protocol.name}`, since it takes no "
            "backgrounds. A class gets them by fit(X, D, background), and a LightningModule by "
            "`with_background: true`."
        )

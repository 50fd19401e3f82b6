"""Fit one method on a data set, and find out whether it learned anything."""

import sys
import threading
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from cdlearn import conf
from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn._utils.splitting import Split
from cdlearn.datasets.dataset import (
    Dataset,
    blank_marks,
    filled_from,
    known_backgrounds,
    n_with_units,
    with_features,
)
from cdlearn.datasets.description import introduction
from cdlearn.errors import BackgroundWarning, InputError
from cdlearn.features.schema import FeatureSchema
from cdlearn.methods.anchored.base import FEWEST_TO_LINK
from cdlearn.methods.references import TrainMean
from cdlearn.model import validation_tables
from cdlearn.model.familiarity import Familiarity
from cdlearn.model.findings import background_level, findings_on, methods_paragraph, on_divergences
from cdlearn.model.folds import (
    FoldPlan,
    Grouping,
    check_folds,
    folds_of_unrated,
    is_slow,
    plan_folds,
)
from cdlearn.model.model import Model
from cdlearn.model.own_items import OwnItems
from cdlearn.model.predictor import Predictor
from cdlearn.model.report import SHUFFLED_ROWS
from cdlearn.model.storage import Origin
from cdlearn.model.validation import Fold, Validation
from cdlearn.notes import Note, as_note, as_prose
from cdlearn.training.fitting import as_taken_by, fit_one
from cdlearn.training.observing import Trace, collected
from cdlearn.training.specification import MethodSpec
from cdlearn.training.views import TrainingView, training_view

# Show that a long fit is alive, and how far it is.

_QUIET_SECONDS = 4
_LOG_SECONDS = 15


@contextmanager
def waiting(doing: str, shows_loss: bool = False) -> Iterator[Trace]:
    """Show the time, and perhaps the latest loss: live on a terminal, and now and then in a log."""
    trace = Trace()
    finished = threading.Event()
    on_terminal = sys.stderr.isatty()

    def keep_showing() -> None:
        pause: float = _QUIET_SECONDS
        while not finished.wait(pause):
            latest = "".join(
                f", step {step}, loss {loss:.4g}"
                for step, loss in trace.curves().get("loss", [])[-1:]
                if shows_loss
            )
            line = f"{doing}: {time.time() - trace.started:.0f} s{latest}"
            print(
                f"\r{line}\x1b[K" if on_terminal else f"{line}\n",
                end="",
                file=sys.stderr,
                flush=True,
            )
            pause = 0.5 if on_terminal else _LOG_SECONDS

    shower = threading.Thread(target=keep_showing, daemon=True)
    shower.start()
    try:
        yield trace
    finally:
        finished.set()
        shower.join()
        if on_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def fit(
    data: Dataset,
    method: str | Mapping[str, Any] | Any = "anchored_all",
    seed: int = 0,
    *,
    folds: int | None = None,
    prior: float | None = None,
    accelerator: str = "cpu",
    verbose: int = 0,
) -> Model:
    """Cross-validate a method, and then fit it on all rows, as `cdlearn fit` does.

    Groups are held out whole. Without any, so are twins: rows with the same features, text or
    picture, or nearly. Any search for settings sees the training rows only.

    Parameters
    ----------
    data : Dataset
        From `datasets.read`, `datasets.load` or `datasets.from_ratings`.
    method : str, mapping or estimator, default="anchored_all"
        The id of a file in conf/method, or what such a file would hold, or any object with `fit`
        and `predict`. An object is copied, and the copy gets the seed and the data's scale where it
        has none of its own.
    seed : int, default=0
        It decides the held-out rows and all that the method draws. It lies between 0 and 2**32 - 1.
    folds : int or None, default=None
        The number of folds; 1 for a single hold-out of a fifth, and 0 for no check. None stands for
        five, or for one hold-out if the file came split or folds would take minutes.
    prior : float or None, default=None
        The mean background, for data with no anchors.
    accelerator : {"cpu", "gpu", "auto"}, default="cpu"
        Where a method that is given by its id or as a mapping trains.
    verbose : int, default=0
        With 1 it prints the progress, the scores and the verdict. 2 adds the yardsticks and the
        field's divergences. With 0, only doubts are raised, as warnings.

    Returns
    -------
    Model
        Fitted on all rows. Its `validation` has the held-out scores and predictions.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> model = cdlearn.fit(data, method=cdlearn.SABFGS(ridge=1.0))
    >>> scores = model.validation.scores.set_index("label")
    >>> bool(scores.at["label1", "rmse"] < scores.at["label1", "training_mean_rmse"])
    True
    >>> list(model.predict(data.X[:3]))[-3:]
    ['label5', 'background', 'seen']
    """
    if not isinstance(data, Dataset):
        raise InputError(
            f"data must be a Dataset, as from cdlearn.datasets.read; got a {type(data).__name__}."
        )
    if not (isinstance(seed, Integral) and 0 <= seed < 2**32):
        raise InputError(
            f"{option('seed')} must be a whole number from 0 to {2**32 - 1}; got {seed!r}."
        )
    check_folds(folds)
    if blank_marks(data).all():
        raise InputError("Every row is zero, so there is no distribution to learn.")
    spec = specify(method, prior, accelerator)
    _refuse_unlinked_votes(data, spec)
    spec = spec.with_data(data.scale, data.raw_columns, n_with_units(data))
    spec.check()
    grouping = Grouping.of(data)
    as_given = data
    data = replace(
        data,
        background=known_backgrounds(data),
        groups=grouping.groups,
        notes=tuple(map(as_note, data.notes)),
    )
    if data.X.shape[1]:
        plan = plan_folds(data, grouping, int(seed), folds, is_slow(spec, data))
    else:
        plan = FoldPlan(
            [],
            "",
            [Note("no-features", "There are no features, so only these items can get ratings.")],
        )
    fitter = _Fitter(spec, data, int(seed), verbose)
    on_folds = [*grouping.notes, *plan.notes]
    fitter.say(*introduction(data), *(note.line for note in on_folds))

    validation, verdicts = fitter.validate(plan, grouping, folds_of_unrated(as_given, plan))
    final, closing = fitter.fit_on_all_rows()
    groups = grouping.numbers(len(data.X))
    own_items = OwnItems.of(data, final.predictor, groups, as_given.groups)
    closing += fitter.check_votes(own_items, validation)
    divergences = (
        on_divergences(validation) if validation and not final.predictor.labels.has_units else []
    )
    if validation and fitter.says_all:
        fitter.say("", validation_tables.metrics_table(validation, spec.title).text(), *divergences)
    on_columns = [note for note in data.notes if note.is_warning]
    findings = [*on_columns, *on_folds, *verdicts, *closing, *divergences]
    if not verbose:
        _warn(findings, about_background=final.remarks)

    origin = Origin.of(final.predictor.estimator, final.view, fitter.seed, spec.title)
    paragraph, references = methods_paragraph(data, final.predictor, origin, validation)
    origin = replace(
        origin,
        findings=findings,
        n_on_table=len(on_columns),
        methods_paragraph=paragraph,
        references=references,
    )
    familiarity = None
    # The encoder of a method that takes raw inputs is no longer the one that made X.
    if data.X.shape[1] and not spec.abilities.takes_raw_inputs:
        familiarity = Familiarity.of(data, groups)
    return Model(final.predictor, origin, validation, familiarity, own_items)


def _refuse_unlinked_votes(data: Dataset, spec: MethodSpec) -> None:
    """Stop where there are anchors, but too few to show how votes turn into ratings."""
    is_anchor = known_backgrounds(data) < 1
    if data.votes is None or not is_anchor.any() or spec.settings.get("prior") is not None:
        return
    if (n_linking := (is_anchor & data.votes.any(axis=1)).sum()) < FEWEST_TO_LINK:
        raise InputError(
            f"To learn how votes turn into ratings, at least {FEWEST_TO_LINK} items need both, and "
            f"there are {n_linking}. Have more rated: `suggest` says which. If ratings are in "
            f"proportion to the votes, give their mean background with {option('prior')}."
        )


def _warn(findings: list[Note], about_background: list[Note]) -> None:
    for finding in findings:
        if finding.is_warning:
            category = BackgroundWarning if finding in about_background else UserWarning
            warnings.warn(finding, category, stacklevel=3)


def specify(method: Any, prior: float | None = None, accelerator: str = "cpu") -> MethodSpec:
    """Return the specification of a method that is given in any of the ways that `fit` accepts."""
    if isinstance(method, MethodSpec):
        spec = method
    elif isinstance(method, str | Mapping):
        entry = conf.lone_method_entry(method, accelerator)
        if "predictions" in entry:
            raise InputError(
                f"'{entry['title']}' is a folder of predictions, so it cannot be fitted."
            )
        spec = MethodSpec.from_entry(entry).on_dataset("default")
        spec.refuse_clashes(method if isinstance(method, str) else "method")
    else:
        spec = MethodSpec.from_estimator(method)
    if prior is None:
        return spec
    return replace(spec, settings={**spec.settings, "prior": prior})


class _Fitted(NamedTuple):
    """An estimator, with what it was shown and what it warned of."""

    predictor: Predictor
    view: TrainingView
    remarks: list[Note]


@dataclass(frozen=True)
class _Fitter:
    """Fits one method on parts of one data set."""

    spec: MethodSpec
    data: Dataset
    seed: int
    verbose: int

    def say(self, *lines: str) -> None:
        if self.verbose:
            for line in lines:
                print(line, flush=True)

    @property
    def says_all(self) -> bool:
        """Without a scale the labels are distributions, and their divergences are the answer."""
        return self.verbose > 1 or bool(self.verbose and not (self.data.scale or self.data.whole))

    def fit(self, split: Split, doing: str) -> _Fitted:
        taken = as_taken_by(self.spec, self.data, split)
        view = training_view(taken, split, self.seed, self.spec.anchors, by_groups=True)
        with waiting(doing, self.says_all) if self.verbose else nullcontext() as trace:
            fit = fit_one(self.spec, view, self.seed, trace)
        predictor = Predictor.on_table(fit.estimator, self.data, split.train, view)
        return _Fitted(predictor, view, fit.remarks)

    def validate(
        self, plan: FoldPlan, grouping: Grouping, unrated_folds: Array | None
    ) -> tuple[Validation | None, list[Note]]:
        """Predict each fold from the others. Return that with what there is to say of it."""
        if not plan.splits:
            return None, []
        validation, remarks = self._cross_validate(plan, grouping, unrated_folds)
        validation = replace(validation, alone=self._each_source_alone(validation, plan))
        verdicts = [*remarks, *findings_on(validation)]
        self.say("", validation_tables.label_table(validation).text())
        if self.says_all:
            self.say(validation_tables.yardstick_table(validation).text())
        self.say(*as_prose(verdicts))
        return validation, verdicts

    def _cross_validate(
        self, plan: FoldPlan, grouping: Grouping, unrated_folds: Array | None = None
    ) -> tuple[Validation, list[Note]]:
        data = self.data
        folds: list[Fold] = []
        remarks: list[Note] = []
        of_unrated = None
        if unrated_folds is not None:
            of_unrated = np.empty((len(unrated_folds), data.D.shape[1] + 1))
        for number, split in enumerate(plan.splits):
            fitted = self.fit(split, f"Fit {number + 1} of {len(plan.splits)}, to check the model")
            predictor = fitted.predictor
            X = predictor.inputs_of(filled_from(data, split.train))[split.test]
            raters = None if data.n_raters is None else data.n_raters[split.test]
            with collected(BackgroundWarning) as warned:
                fold = Fold.predicted(split, X, predictor, _training_mean(fitted), raters)
            remarks = remarks or warned
            if data.unrated and of_unrated is not None and np.any(own := unrated_folds == number):
                of_unrated[own] = predictor.concentrations(predictor.inputs_of(data.unrated)[own])
            # An estimator can be as large as the data, and only a few rows are shuffled for the
            # report.
            if sum(len(earlier.split.test) for earlier in folds) >= SHUFFLED_ROWS:
                fold = fold._replace(predictor=None)
            folds.append(fold)
        return Validation(data, grouping, plan.scheme, folds, predictor.labels, of_unrated), remarks

    def _each_source_alone(self, validation: Validation, plan: FoldPlan) -> dict[str, Array]:
        """Where columns stand beside embeddings, predict the same folds from each kind alone."""
        data = self.data
        n_columns = n_with_units(data)
        if not 0 < n_columns < data.X.shape[1] or self.spec.abilities.takes_raw_inputs:
            return {}
        line = replace(validation, data=with_features(data, slice(n_columns))).ridge
        encoded = with_features(data, slice(n_columns, None))
        fitter = replace(self, spec=self.spec.without_columns(), data=encoded)
        by_encoder, _ = fitter._cross_validate(plan, validation.grouping)
        return {
            "columns_alone": line[validation.labels.rows],
            "encoder_alone": by_encoder.labels.predicted,
        }

    def fit_on_all_rows(self) -> tuple[_Fitted, list[Note]]:
        """Fit the final model. Return it with what its background rests on."""
        every_row = Split(train=np.arange(len(self.data.X)), test=np.empty(0, dtype=int))
        final = self.fit(every_row, "Fitting on all rows")
        n_anchors = int((final.view.background < 1).sum())
        level = background_level(final.predictor.estimator, self.data, n_anchors)
        closing = list(final.remarks)
        # Where every item is rated, the background is only a means to predict them.
        if (
            np.isnan(final.view.background).any()
            or not final.predictor.estimator.abilities.takes_backgrounds
            or not final.predictor.labels.has_units
        ):
            closing.append(Note("level", level))
        self.say(*as_prose(closing))
        return final, closing

    def check_votes(self, own_items: OwnItems | None, validation: Validation | None) -> list[Note]:
        """Say how well votes turn into ratings, if there are any."""
        if own_items is None or self.data.votes is None:
            return []
        if own_items.was_checked:
            self.say("", validation_tables.own_items_table(own_items).text())
        findings = own_items.findings(validation)
        self.say(*as_prose(findings))
        return findings


def _training_mean(fitted: _Fitted) -> Predictor:
    """Return the baseline that sees the same labels and anchors, and no features."""
    view = fitted.view.with_blank_rows()
    rows = np.arange(len(view.D))
    if view.votes is not None and (view.background < 1).sum() >= FEWEST_TO_LINK:
        rows = rows[np.isfinite(view.background)]  # shares of votes are not those of ratings
    baseline = TrainMean().fit(np.zeros((len(rows), 1)), view.D[rows], view.background[rows])
    return Predictor(baseline, FeatureSchema(), fitted.predictor.labels)

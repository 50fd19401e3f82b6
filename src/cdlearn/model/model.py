"""The `Model`, which the command line, Python and MLflow all call."""

import warnings
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, counted, listing
from cdlearn.io.options import ReadOptions, Scope, takes_reading_options
from cdlearn.methods.abilities import Method
from cdlearn.methods.adapters.foreign import adapted, unwrapped
from cdlearn.model.familiarity import Familiarity
from cdlearn.model.prediction import (
    NewItems,
    Predictions,
    Question,
    new_items,
    predict_table,
)
from cdlearn.model.predictor import Predictor
from cdlearn.model.storage import (
    ModelCard,
    Origin,
    build_predictor,
    model_output,
    read_model,
    write_model,
)

if TYPE_CHECKING:
    from cdlearn.model.own_items import OwnItems
    from cdlearn.model.validation import Validation


class Model:
    """A fitted method with its columns and units: the way from a user's table to the answer.

    Get one from `cdlearn.fit` or `Model.load`. It takes new items as its training table had them,
    with their categories, gaps, texts and pictures, and answers as `cdlearn predict` does.

    Parameters
    ----------
    estimator : DistributionEstimator
        A fitted estimator, which is copied. Such a model takes that estimator's features, and knows
        no categories, gaps or texts.
    origin : Origin or None, default=None
        How it was fitted, for `describe`. `cdlearn.fit` sets it.
    validation : Validation or None, default=None
        How it did on held-out rows. `cdlearn.fit` sets it.
    familiarity : Familiarity or None, default=None
        A summary of its training items, by which unusual ones are known. `cdlearn.fit` sets it.
    own_items : OwnItems or None, default=None
        What it made of its training items, for `item_ratings`. `cdlearn.fit` sets it.

    Attributes
    ----------
    validation : Validation or None
        Its `scores` has a row for each label, its `predictions` one for each held-out item, and its
        `metrics` the field's usual divergences; all are DataFrames. It is None for a loaded model,
        with under ten rows, and with `folds=0`.

    Examples
    --------
    >>> import cdlearn, pandas as pd
    >>> teas = pd.DataFrame([("green", 4, 2), ("black", 2, 3)] * 10)
    >>> teas.columns = ["leaf", "sweet", "bitter"]
    >>> data = cdlearn.datasets.read(teas, labels="sweet,bitter", scale=(1, 5), categorical="leaf")
    >>> model = cdlearn.fit(data, method="ridge")
    >>> model
    <Model: Ridge, from leaf to sweet, bitter, as ratings from 1 to 5>
    >>> model.predict(pd.DataFrame({"leaf": ["black"]})).round(1)
       sweet  bitter  background
    0    2.0     3.0         0.5
    """

    def __init__(
        self,
        estimator: Method | Predictor,
        origin: Origin | None = None,
        validation: "Validation | None" = None,
        familiarity: Familiarity | None = None,
        own_items: "OwnItems | None" = None,
    ) -> None:
        if isinstance(estimator, Predictor):
            self._predictor = estimator
        elif hasattr(adapted(estimator), "n_labels_"):
            self._predictor = Predictor.of(deepcopy(estimator))
        else:
            raise InputError(
                "A Model needs one of cdlearn's estimators, already fitted. See cdlearn.fit."
            )
        self._origin = origin or Origin()
        self._familiarity = familiarity
        self._own_items = own_items
        self.validation = validation

    @classmethod
    def load(cls, path: str | Path, allow: type | str | None = None) -> Self:
        """Read a saved model.

        Parameters
        ----------
        path : str or Path
            A file that `Model.save`, `save_model`, `cdlearn fit` or an experiment wrote, in any
            release.
        allow : class, str or None, default=None
            For a network of your own: its LightningModule class, or that class's dotted name.

        Returns
        -------
        Model
            The model, without its `validation`.
        """
        stored = read_model(path)
        return cls(
            build_predictor(stored, allow, path), stored.card.origin, familiarity=stored.familiarity
        )

    @cached_property
    def estimator(self) -> Any:
        """A copy of the fitted estimator, which maps features to distributions.

        Changing it, or fitting it again, leaves the model as it is.
        """
        return self._predictor.copy_of_estimator()

    @property
    def options(self) -> dict[str, Any]:
        """The options that its training table was read with, as keywords of `datasets.read`."""
        return dict(self._predictor.features.reading)

    @takes_reading_options(Scope.ITEMS, Scope.FILE)
    def predict(
        self,
        table: Any,
        units: str | None = None,
        interval: float | None = None,
        joint: bool = False,
        diagnostics: bool = False,
        raters: int | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Predict each label and the background for new items.

        It warns of rows whose answers are guesses, such as those with a new level, with values
        far outside the training range, or with a text or picture unlike those in training. `text`
        and `image` say what the model's column is called in this table, and `encoder` where its
        encoder is now.

        Parameters
        ----------
        table : DataFrame, path, array or list of str
            The items, with the columns that the model was fitted on, in any order. Other columns
            are ignored. An array holds the features themselves, and a list the texts or the
            pictures' paths.
        units : {"shares", "ratings"} or None, default=None
            As shares, each row sums to 1. Ratings are on the model's scale, or are parts of its
            whole. They need anchors or a prior. None gives ratings where the model can.
        interval : float or None, default=None
            A level such as 0.9. It adds `background_low` and `background_high` and, for ratings,
            `LABEL_low` and `LABEL_high`.
        joint : bool, default=False
            Whether the ratings' intervals are to hold all of an item's labels at once.
        diagnostics : bool, default=False
            Whether to add `unusual`, which marks the items unlike those in training, and `nearest`,
            which names the training item most like each.
        raters : int or None, default=None
            The number of raters whose mean the intervals are to hold. None is the training items'
            median. It needs a model that was fitted on each rater's answers.
        **options

        Returns
        -------
        DataFrame
            What `cdlearn predict` writes: the id, each label, `background`, and any limits. If
            some were training items, `seen` marks them. Given a DataFrame, it has that one's index.
        """
        predictions = self.predict_with_notes(
            table, units, interval, joint, diagnostics, raters, **options
        )
        for doubt in predictions.warnings:
            warnings.warn(doubt, stacklevel=2)
        return predictions.table

    def predict_with_notes(
        self,
        table: Any,
        units: str | None = None,
        interval: float | None = None,
        joint: bool = False,
        diagnostics: bool = False,
        raters: int | None = None,
        **options: Any,
    ) -> Predictions:
        """Do as `predict` does, and also return all that `cdlearn predict` prints.

        Parameters
        ----------
        table, units, interval, joint, diagnostics, raters, **options
            As in `predict`.

        Returns
        -------
        table : DataFrame
            The predictions.
        notes : list of Note
            How the table was read, and what the answers rest on.
        warnings : list of Note
            What `predict` would warn of.
        """
        given = ReadOptions.from_keywords(options, Scope.ITEMS, Scope.FILE)
        question = Question(
            units or self._predictor.usual_units, interval, joint, diagnostics, raters
        )
        return predict_table(self._predictor, self._familiarity, table, question, given)

    def item_ratings(self, interval: float | None = 0.9, combine: bool = False) -> pd.DataFrame:
        """Return a table of norms, for the items of the data set that it was fitted on.

        A rated item keeps its mean. One with votes or shares is estimated from those and its
        features, which is better than `predict` would do. One that was kept by `keep_unrated` is
        predicted.

        Parameters
        ----------
        interval : float or None, default=0.9
            The level of the intervals. If estimates can have none, it warns and leaves them empty.
        combine : bool, default=False
            Whether each mean is weighed against the item's held-out prediction. That helps where
            items have few raters. LABEL_mean then has the raters' own mean.

        Returns
        -------
        DataFrame
            What `cdlearn fit --item-ratings` writes: the id, any texts and `group`, and for each
            label LABEL, LABEL_low, LABEL_high, LABEL_n, LABEL_sd, LABEL_source and
            LABEL_predicted, which is by a fit that had not seen the item.
        """
        from cdlearn.model.norms import norms_table

        if self._own_items is None:
            raise InputError(
                "Only a model that `cdlearn.fit` has just returned knows its items' ratings, and "
                "only if its method imputes them, as the default one does."
            )
        items = self._own_items
        if not items.units.has_units:
            raise InputError(f"Ratings need their scale: read the data with {option('scale')}.")
        self._predictor.refuse_ratings_of_no_level()
        return norms_table(items, self._predictor, self.validation, interval, combine)

    def describe(self) -> dict[str, Any]:
        """Return what `cdlearn inspect MODEL --json` prints. `print(model)` has it in words.

        Returns
        -------
        dict
            Its method, the `columns` that it needs, its `label_names`, its units and how it was
            fitted.
        """
        return self._card.facts()

    def save(self, path: str | Path, force: bool = False, keep_names: bool = False) -> None:
        """Write the model to a file that holds no pickle.

        Parameters
        ----------
        path : str or Path
            The file, usually named `.cdl`. An earlier model is replaced.
        force : bool, default=False
            Whether to replace any other file too.
        keep_names : bool, default=False
            Whether the file may hold the training items' ids or texts, raters' names and paths.
            Without them, `nearest` names an item by its row.
        """
        target = model_output(path, force=force)
        write_model(self._predictor, self._origin, target, self._familiarity, keep_names)

    def report(self, path: str | Path, force: bool = False) -> None:
        """Write one self-contained page on how good the model is, from its `validation`.

        Parameters
        ----------
        path : str or Path
            The file, named `.html`. An earlier report is replaced.
        force : bool, default=False
            Whether to replace any other file too.
        """
        from cdlearn.model.report import report_output, write_report

        has_checked_items = self._own_items is not None and self._own_items.was_checked
        if self.validation is None and not has_checked_items:
            raise InputError(
                "A report needs held-out rows. A loaded model has none, and nor has one fitted "
                "on under 10 rows or with no folds."
            )
        write_report(report_output(path, force=force), self.validation, self._own_items, self._card)

    def _new_items(self, table: Any, accelerator: str) -> NewItems:
        options = ReadOptions(accelerator=accelerator)
        return new_items(self._predictor, self._familiarity, table, options)

    @property
    def _card(self) -> ModelCard:
        predictor = self._predictor
        estimator = predictor.estimator
        return ModelCard(
            type(unwrapped(estimator)).__name__,
            estimator.n_features_in_,
            estimator.n_labels_,
            predictor.features,
            predictor.labels,
            self._origin,
        )

    def __repr__(self) -> str:
        card = self._card
        inputs = listing(card.features.input_names, 6) or counted(card.n_features, "feature")
        return (
            f"<Model: {card.method}, from {inputs} to {listing(card.output_names[:-1], 6)}, as "
            f"{card.units}>"
        )

    def __str__(self) -> str:
        return self._card.in_words()

"""What an estimator takes and gives, beyond `fit(X, D)` and `predict(X)`."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Abilities:
    """What an estimator declares that it can do, as its attribute `abilities`.

    `cdlearn.fit`, tuning and the pipeline go by this record. A class that has none is judged by the
    names of its methods and of their arguments.

    Attributes
    ----------
    takes_backgrounds : bool, default=False
        `fit` takes `background`, with NaN for the rows that are no anchors. All-zero rows then come
        too.
    takes_groups : bool, default=False
        `fit` takes `groups`, which is None unless whole groups are held out.
    takes_gaps : bool, default=False
        `fit` takes `gaps`, which marks the cells of D that are estimates of missing ratings.
    takes_votes : bool, default=False
        `fit` takes `votes`, which is None unless the labels are votes.
    takes_mask : bool, default=False
        `fit` takes `mask`, which is None except in a study of missing degrees. There it is True for
        each missing degree, and D holds 0 in those cells and is not renormalised.
    takes_raw_inputs : bool, default=False
        The last column of X holds texts or the paths of pictures, in place of their embeddings.
    gives_background : bool, default=False
        It has `predict_concentration`.
    gives_intervals : bool, default=False
        It has `predict_interval` and `concentration_limits`, as `AnchoredCDL` does.
    gives_held_out_errors : bool, default=False
        It knows each training row's exact error when that row is held out. Only
        `GaussianProcessLDL` does.
    stacks : bool, default=False
        Several of its kind can be trained side by side. Only `CDLLD` can.
    resumes : bool, default=False
        It trains in rounds, so a longer trial of a search can carry on from a shorter one.

    Examples
    --------
    >>> import cdlearn
    >>> cdlearn.AnchoredCDL().abilities.takes_backgrounds
    True
    """

    takes_backgrounds: bool = False
    takes_groups: bool = False
    takes_gaps: bool = False
    takes_votes: bool = False
    takes_mask: bool = False
    takes_raw_inputs: bool = False
    gives_background: bool = False
    gives_intervals: bool = False
    gives_held_out_errors: bool = False
    stacks: bool = False
    resumes: bool = False

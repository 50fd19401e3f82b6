"""From votes and a few rated items to absolute ratings."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdlearn
from cdlearn import InputError, datasets
from cdlearn._utils.splitting import Split
from cdlearn.methods.anchored.votes import _prior_strength, vote_shares, within_scale
from cdlearn.training.views import training_view, with_known_background, without_background

LABELS = ["joy", "fear", "calm"]
OPTIONS = {"labels": LABELS, "id": "item", "scale": (1, 9)}
FLAGS = ["--labels", "joy,fear,calm", "--id", "item", "--scale", 1, 9]
QUICK = cdlearn.AnchoredCDL(n_steps=10)


def study(n_items=200, n_votes=20, seed=0):
    """True ratings, of which the features tell a part, and votes for the strongest label."""
    rng = np.random.default_rng(seed)
    items = pd.DataFrame(rng.normal(size=(n_items, 3)), columns=list("xyz"))
    true = (5 + items.to_numpy() + rng.normal(0, 0.8, (n_items, 3))).clip(1, 9)
    votes = np.eye(3, dtype=int)[(true + rng.normal(0, 1.3, (n_votes, n_items, 3))).argmax(axis=2)].sum(axis=0)
    items.insert(0, "item", [f"i{n}" for n in range(n_items)])
    return items.join(pd.DataFrame(votes, columns=LABELS)), items[["item"]].join(pd.DataFrame(true, columns=LABELS))


def mae(found, true):
    return np.abs(found[LABELS].to_numpy() - true[LABELS].to_numpy()).mean()


def coverage(found, true):
    return np.mean([true[name].between(found[f"{name}_low"], found[f"{name}_high"]) for name in LABELS])


@pytest.mark.slow
def test_votes_and_features_together_beat_either_alone():
    scores = []
    for seed in range(4):
        votes, true = study(seed=seed)
        model = cdlearn.fit(datasets.read(votes, anchors=true[:20], **OPTIONS), QUICK, folds=0)
        own, new = model.item_ratings(), model.predict_with_notes(votes, "ratings").table
        np.testing.assert_allclose(own[LABELS][:20], true[LABELS][:20], atol=1e-4)
        alone = cdlearn.fit(datasets.read(votes[["item", *LABELS]], anchors=true[:20], **OPTIONS), QUICK).item_ratings()
        scores.append([*(mae(found[20:], true[20:]) for found in (own, alone, new)), coverage(own[20:], true[20:])])
    together, from_votes, _, covered = np.mean(scores, axis=0)
    # The features alone could reach 0.8 * sqrt(2 / pi) = 0.64, and a constant 1.02.
    assert together < 0.62 and together < from_votes < 0.85 and 0.86 < covered < 0.95


@pytest.mark.slow
def test_new_items_get_intervals_that_hold():
    shares = []
    for seed in range(5):
        (votes, true), (new, new_true) = study(seed=seed), study(500, seed=100 + seed)
        model = cdlearn.fit(datasets.read(votes, anchors=true[:20], **OPTIONS), QUICK, folds=0)
        found = model.predict_with_notes(new, "ratings", 0.9).table
        shares.append([mae(found, new_true), coverage(found, new_true)])
    error, covered = np.mean(shares, axis=0)
    assert error < 1.2 * 0.64 and 0.86 < covered < 0.95


def test_the_strength_of_the_prior_is_recovered():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(15, rng.dirichlet([2, 4, 4], 2000))
    assert _prior_strength(counts, np.tile([0.2, 0.4, 0.4], (2000, 1))) == pytest.approx(10, rel=0.2)


@pytest.mark.slow
def test_three_votes_weigh_less_than_thirty():
    """At each x, one item has 30 votes for the first label's true share, and one has 3 against."""
    x = np.repeat(np.linspace(0, 1, 60), 2)[:, None]
    rng = np.random.default_rng(0)
    votes = rng.multinomial(30, np.hstack([0.7 + 0.2 * x, 0.3 - 0.2 * x])).astype(float)
    votes[1::2] = [1, 2]
    shares = vote_shares(x, votes, None, cdlearn.GaussianProcessLDL(n_steps=10, random_state=0))
    assert shares.expected[:, 0].mean() > 0.62  # unweighted, it would be 0.57
    assert shares.doubt[1] > 2 * shares.doubt[0]


@given(st.lists(st.integers(0, 30), min_size=2, max_size=6).filter(sum), st.integers(0, 4))
def test_any_votes_can_be_brought_within_a_scale(votes, low):
    shares = np.array([votes]) / sum(votes)
    found = within_scale(shares, (low, 5))
    assert low * found.max() <= 5 * found.min() + 1e-9 and found.sum() == pytest.approx(1)
    if low * shares.max() <= 5 * shares.min():
        np.testing.assert_allclose(found, shares)


@pytest.mark.slow
def test_exact_shares_do_as_well_as_among_mixed_rows():
    votes, true = study()
    votes[LABELS] = true[LABELS].div(true[LABELS].sum(axis=1), axis=0)
    mixed = votes.copy()
    mixed.loc[:19, LABELS] = true[LABELS][:20]
    first, second = (
        cdlearn.fit(data, QUICK, folds=0).item_ratings()
        for data in (datasets.read(votes, anchors=true[:20], **OPTIONS), datasets.read(mixed, kind="mixed", **OPTIONS))
    )
    pd.testing.assert_frame_equal(first, second, atol=1e-3)


@pytest.mark.slow
def test_fit_says_whether_the_votes_helped(cli):
    votes, true = study(120)
    true[:30].to_csv("rated.csv", index=False)
    fit = ["fit", "votes.csv", *FLAGS, "--anchors", "rated.csv", "--folds", 2, "--item-ratings", "own.csv"]
    votes[["item", *LABELS]].to_csv("votes.csv", index=False)
    said = cli(*fit, "--out", "m.cdl", "--report", "r.html")
    assert "The votes helped. On 30 anchors" in said and "Your own items" in Path("r.html").read_text(encoding="utf-8")
    assert "fitted on votes with no features" in cli("predict", "m.cdl", "votes.csv", "--out", "p.csv", fails=True)
    votes[LABELS] = np.random.default_rng(0).permutation(votes[LABELS].to_numpy())
    votes.to_csv("votes.csv", index=False)
    said = cli(*fit)
    assert "The votes helped" not in said and re.search(r"^joy +30 ", said, re.MULTILINE)
    assert "also an input" in cli(*fit[:-1], "rated.csv", fails=True)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["counts", "distributions"])
def test_without_anchors_it_says_what_is_assumed(cli, kind):
    votes, _ = study(60)
    if kind == "distributions":
        votes[LABELS] /= 20
    votes.to_csv("votes.csv", index=False)
    fit = ["fit", "votes.csv", *FLAGS, "--kind", kind, "--folds", 0, "--item-ratings", "own.csv"]
    assert "--item-ratings needs some rated items" in cli(*fit, fails=True)
    said = cli(*fit, "--prior", 0.5)
    assert "assumed to be in proportion to the votes" in said and "Have 20 items rated" in said
    assert pd.read_csv("own.csv")[LABELS].stack().between(1, 9).all()
    assert ("too unequal for ratings from 1 to 9" in said) == (kind == "distributions")


def test_three_anchors_are_too_few_to_link_votes_to_ratings(cli):
    votes, ratings = study(60)
    votes.to_csv("votes.csv", index=False)
    ratings[:3].to_csv("rated.csv", index=False)
    assert "there are 3" in cli(
        "fit", "votes.csv", *FLAGS, "--kind", "counts", "--anchors", "rated.csv", "--out", "m", fails=True
    )


def test_votes_that_pass_for_ratings_are_refused():
    votes, _ = study(40)
    with pytest.raises(InputError, match=r'sum to 20.*kind="counts".*kind="ratings"'):
        datasets.read(votes, **OPTIONS | {"scale": (0, 20)})
    assert datasets.read(votes, **OPTIONS | {"scale": (0, 20)}, kind="ratings").votes is None
    with pytest.raises(InputError, match=r"off the scale.*`anchors`"):
        datasets.read(votes, **OPTIONS)


@pytest.mark.parametrize("id", ["item", "item,half", None])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_the_file_of_suggestions_can_be_handed_back(cli, id, suffix):
    votes, true = study(30)
    votes = votes.assign(item="=" + votes["item"], half=list("ab") * 15)
    votes.drop(columns=[] if id else ["item", "half"]).to_csv("votes.csv", index=False)
    cli(
        "suggest",
        "votes.csv",
        "--labels",
        "joy,fear,calm",
        *(["--id", id] if id else []),
        "--count",
        8,
        "--out",
        f"todo.{suffix}",
    )
    todo = pd.read_csv("todo.csv") if suffix == "csv" else pd.read_excel("todo.xlsx")
    assert list(todo)[-3:] == LABELS and todo[LABELS].isna().all(axis=None)
    rows = todo["row"] - 2 if id is None else todo.iloc[:, 0].str.extract(r"(\d+)")[0].astype(int)
    todo.loc[:6, LABELS] = true.loc[rows[:7], LABELS].to_numpy()
    todo.to_csv("done.csv", index=False)
    data = datasets.read("votes.csv", anchors="done.csv", **OPTIONS | {"id": id})
    assert sorted(np.flatnonzero(np.isfinite(data.background))) == sorted(rows[:7])
    np.testing.assert_allclose(data.background[rows[:7]], 1 - true.loc[rows[:7], LABELS].sum(axis=1) / 27)
    np.testing.assert_array_equal(data.votes, votes[LABELS])


def test_anchors_in_any_layout():
    votes, true = study(12)
    expected = datasets.read(votes, anchors=true[:4], **OPTIONS)
    twice = pd.concat([true[:4].assign(judge=name) for name in "AB"], ignore_index=True)
    long = twice.melt(["item", "judge"])
    wide = long.assign(heading=long["item"] + "_" + long["variable"]).pivot(
        index="judge", columns="heading", values="value"
    )
    layouts = [
        (twice, {}),
        (twice, {"rater": "judge"}),
        (long, {"rater": "judge", "long": ("variable", "value")}),
        (wide, {"wide": "{item}_{label}"}),
        (true[:4].rename(columns=str.upper).iloc[::-1, ::-1].assign(comment="fine"), {}),
    ]
    for anchors, options in layouts:
        data = datasets.read(votes, anchors=anchors, **OPTIONS, **options)
        np.testing.assert_allclose(np.c_[data.D, data.background], np.c_[expected.D, expected.background])


def test_wrong_anchors_are_named():
    votes, true = study(12)
    wrong = {
        "'other' is not among those with votes": true[:3].assign(item=["i0", "other", "i2"]),
        "row 1, column 'fear': the rating is missing": true[:3].assign(fear=[1, None, 2]),
        "row 2, column 'joy': 12 is off the scale": true[:3].assign(joy=[1, 2, 12]),
        "no column is named 'calm'": true.drop(columns="calm"),
        "need the column 'item'": true.drop(columns="item"),
        "no item has its ratings filled in": true.assign(joy=None, fear=None, calm=None),
    }
    for message, anchors in wrong.items():
        with pytest.raises(InputError, match=message):
            datasets.read(votes, anchors=anchors, **OPTIONS)
    with pytest.raises(InputError, match="need their scale"):
        datasets.read(votes, anchors=true, labels=LABELS)


def test_a_hidden_anchor_shows_only_its_votes():
    votes, true = study(30)
    view = training_view(datasets.read(votes, anchors=true, **OPTIONS), Split(np.arange(30), np.arange(0)), 0, 5)
    is_hidden = np.isnan(view.background)
    np.testing.assert_allclose(view.D[is_hidden], votes[LABELS][is_hidden] / 20)
    assert is_hidden.sum() == 25


@pytest.mark.slow
def test_items_with_no_votes_and_anchors_of_zeros():
    votes, true = study(60)
    votes.loc[[0, 40], LABELS] = 0
    true[LABELS] -= 5
    true.loc[1, LABELS] = -4
    found = cdlearn.fit(
        datasets.read(votes, anchors=true[:25], **OPTIONS | {"scale": (-4, 4)}), QUICK, folds=0
    ).item_ratings()
    np.testing.assert_allclose(found[LABELS][:25], true[LABELS][:25], atol=1e-3)
    widths = found["joy_high"] - found["joy_low"]
    assert widths[40] > widths[41:].max() and widths[:25].max() == 0


def test_an_option_for_the_votes_leaves_the_anchors_alone():
    votes = pd.DataFrame({"item": list("aabbcc"), "who": list("pqpqpq"), "choice": [1, 2, 2, 2, 1, 1]})
    rated = pd.DataFrame({"item": list("aabc"), "who": list("prrr"), "yes": [5, 1, 2, None], "no": [5, 2, 1, None]})
    options = {"id": "item", "rater": "who", "votes": "choice", "anchors": rated, "scale": (0, 5)}
    data = datasets.read(votes, recode="1=yes,2=no,=0", drop_raters="p", **options)
    assert data.votes.tolist() == [[1, 0], [1, 0], [0, 1]]
    np.testing.assert_allclose(data.background, [0.7, 0.7, np.nan])
    with pytest.raises(InputError, match="meant for either file"):
        datasets.read(votes, recode="1=2", **options)
    with pytest.raises(InputError, match="Ratings need their scale"):
        cdlearn.fit(datasets.read(votes, id="item", votes="choice"), cdlearn.AnchoredCDL(prior=0.5)).item_ratings()


def test_protocols_without_ratings_see_the_shares_of_the_votes():
    votes, true = study(12)
    plain = without_background(datasets.read(votes, anchors=true[:5], **OPTIONS))
    np.testing.assert_allclose(plain.D, votes[LABELS] / 20)
    assert with_known_background(datasets.read(votes, labels=LABELS)).votes is None


@pytest.mark.workflow
def test_an_experiment_takes_votes_with_anchors(project):
    votes, true = study(80)
    votes.to_csv(project.folder / "votes.csv", index=False)
    true[:50].to_csv(project.folder / "rated.csv", index=False)
    entry = {"file": "votes.csv", "anchors": "rated.csv", **OPTIONS}
    (project.folder / "conf/dataset/first.yaml").write_text(json.dumps(entry))
    project.score(
        "datasets=[first]", "methods=[anchored_20,train_mean]", "references=[]", "protocol.name=fair", "seeds=1"
    )
    kl = pd.read_csv(project.results / "scores.csv").query("metric == 'kl'").set_index("method")["value"]
    assert kl["anchored_20"] < 0.8 * kl["train_mean"]

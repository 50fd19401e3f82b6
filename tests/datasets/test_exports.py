"""Exports as they come. Each layout of the same answers must give the same data set."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from said import codes

from cdlearn import InputError
from cdlearn._utils.arrays import with_background
from cdlearn.datasets import read
from cdlearn.datasets.dataset import label_schema
from cdlearn.io import table as limits

ANSWERS = pd.DataFrame(
    [("old_cat", "p1", 4, 5, 1), ("old_cat", "p2", 4, 4, 2), ("dog", "p1", 9, 2, 4), ("dog", "p2", 9, 1, 5)],
    columns=["item", "judge", "size", "joy", "fear"],
)
MEANS = [[4.5, 1.5], [1.5, 4.5]]
SIZES = ANSWERS[["item", "size"]].drop_duplicates()
RATED = {"labels": "joy,fear", "scale": (1, 5), "id": "item"}
WORDS = dict(zip(["None", "Slightly", "So, so", "Very", "Extremely"], range(1, 6), strict=True))


def ratings(data):
    return label_schema(data).in_units(with_background(data.D, data.background)[:, :-1]).round(9).tolist()


def with_cells(change):
    return ANSWERS.assign(joy=ANSWERS["joy"].map(change), fear=ANSWERS["fear"].map(change))


def saved(tmp_path, table, name="t.csv"):
    table.to_csv(tmp_path / name, index=False)
    return tmp_path / name


def on_raters(data):
    return " ".join(note for note in data.notes if note.code == "doubtful-raters")


@given(st.lists(st.lists(st.sampled_from(["e", "n", "c", None]), min_size=3, max_size=3), min_size=2, max_size=6))
@pytest.mark.slow
def test_every_layout_of_votes_gives_the_same_counts(chosen):
    chosen = [["e", "n", "c"], *chosen]
    expected = [[row.count(label) for label in "cen"] for row in chosen]
    items = pd.DataFrame({"item": [f"i{n}" for n in range(len(chosen))], "x": np.arange(len(chosen)) / 7})
    columns = items.join(pd.DataFrame(chosen, columns=["a1", "a2", "a3"]))
    rows = columns.melt(["item", "x"], var_name="worker", value_name="choice")
    layouts = [
        (columns, {"votes": "a1:a3"}),
        (rows, {"votes": "choice", "id": "item", "rater": "worker"}),
        (rows.drop(columns="worker"), {"votes": "choice", "id": "item"}),
        (items.assign(choices=[list(filter(None, row)) for row in chosen]), {"votes": "choices"}),
        (items.assign(choices=[";".join(filter(None, row)) for row in chosen]), {"votes": "choices", "id": "item"}),
    ]
    for number, (table, options) in enumerate(layouts):
        if number == 4:  # each label must be known by itself
            table = pd.concat(
                [table, table[:1].assign(item="z", choices="e"), *(table[:1].assign(item="z", choices=c) for c in "nc")]
            )
        data = read(table.reset_index(drop=True), **options)
        assert (data.label_names, data.feature_names) == (("c", "e", "n"), ("x",))
        assert data.votes[: len(chosen)].tolist() == expected


def test_votes_can_be_chosen_renamed_and_ticked():
    table = pd.DataFrame({"item": list("aaabbb"), "choice": ["1", "2", "9", "2", "2.0", "3"]})
    data = read(table, id="item", votes="choice", recode="1=yes,2=no,3=neutral", na=9, labels="yes,no")
    assert data.votes.tolist() == [[1, 1], [0, 2]] and "other-votes" in codes(data)
    with pytest.raises(InputError, match="nobody voted for 'yes'"):
        read(table, id="item", votes="choice", labels="yes,2")
    typed = table.assign(choice=["joy", "Joy", "joy.", "fear", "fear", "fear"])
    with pytest.raises(InputError, match=r'recode="joy.=joy"'):
        read(typed, id="item", votes="choice")
    assert read(typed, id="item", votes="choice", recode="joy.=joy").votes.tolist() == [[0, 3], [3, 0]]
    boxes = pd.DataFrame({"item": ["a", "b"], "one": [0, 1], "two": [1, 1]})
    with pytest.raises(InputError, match='labels="0,1"'):
        read(boxes, votes="one,two")
    assert read(boxes, votes="one,two", labels="0,1").votes.tolist() == [[1, 1], [0, 2]]
    with pytest.raises(InputError, match="which item was voted on"):
        read(table, votes="choice")
    ticks = pd.DataFrame(
        {"item": list("aaab"), "x": [1.5, 1.5, 1.5, 4], "joy": [1, 1, None, None], "fear": [None, 1, None, 1]}
    )
    assert read(ticks, id="item", votes="joy,fear").votes.tolist() == [[1, 2], [1, 0]]
    options = {"id": "item", "labels": "joy,fear", "scale": (0, 1), "repeats": "average"}
    with pytest.raises(InputError, match=r'every answer is 1.*recode="=0"'):
        read(ticks, **options)
    np.testing.assert_allclose(ratings(read(ticks, recode="=0", **options)), [[2 / 3, 1 / 3], [0, 1]], atol=1e-8)
    coded = read(ticks.assign(joy=[1, 1, 9, None]), recode="=0", na=9, **options)
    assert ratings(coded)[0][0] == 1  # a code is no empty box
    with pytest.raises(InputError, match=r"every answer is 1.*votes"):
        read(table.assign(n=1, x=1.5), id="item", long=("choice", "n"))


def test_a_row_for_each_participant(tmp_path):
    wide = ANSWERS.pivot(index="judge", columns="item", values=["joy", "fear"])
    wide.columns = [f"{item}_{label}" for label, item in wide.columns]
    wide = wide[["old_cat_joy", "old_cat_fear", "dog_joy", "dog_fear"]].reset_index().assign(age=[23, 31], start_date=0)
    path, options = saved(tmp_path, wide), {"scale": (1, 5), "features": SIZES, "wide": "{item}_{label}"}
    for more in (
        {"labels": "joy,fear"},
        {"labels": "old_cat_joy:dog_fear"},
        {"ignore": "start_date", "rater": "judge"},
    ):
        data = read(path, **options, **more)
        assert (list(data.ids), ratings(data), data.feature_names) == (["old_cat", "dog"], MEANS, ("size",))
    named = read(path, wide="{item}_{label}", text="item", encode=False, labels="joy,fear", scale=(1, 5))
    assert named.raw.tolist() == [["old_cat"], ["dog"]]
    with pytest.raises(InputError, match="no other has their label: start_date"):
        read(path, **options)
    with pytest.raises(InputError, match=r"t\.csv, item dog, row 3, column 'fear': 5 is off the scale"):
        read(saved(tmp_path, wide.assign(old_cat_joy=4)), **options | {"scale": (1, 4), "labels": "joy,fear"})


def test_a_column_for_each_rater():
    table = SIZES.assign(rater1=[5, 2], rater2=[4, 1])
    assert ratings(read(table, id="item", wide="rater{rater}", labels="joy", scale=(1, 5))) == [[4.5], [1.5]]
    with pytest.raises(InputError, match=r"look like raters.*wide="):
        read(table, labels="rater1:rater2", scale=(1, 5))
    assert read(table, labels="rater1:rater2", scale=(1, 5), kind="ratings").label_names == ("rater1", "rater2")


def test_a_file_for_each_participant(cli):
    first, second = (part.drop(columns="judge") for _, part in ANSWERS.groupby("judge"))
    first.assign(seconds=3).to_csv("p1.csv", index=False)
    second.assign(size=second["size"] + 0.0).iloc[:, ::-1].to_csv("p2.csv", sep=";", decimal=",", index=False)
    flags = ["--labels", "joy,fear", "--id", "item", "--scale", 1, 5]
    assert "differ in the columns seconds" in cli("inspect", "p1.csv", "p2.csv", *flags, fails=True)
    assert ratings(read(["p1.csv", "p2.csv"], ignore="seconds", **RATED)) == MEANS
    facts = json.loads(cli("inspect", "p1.csv", "p2.csv", *flags, "--ignore", "seconds", "--json"))
    assert [rater["rater"] for rater in facts["raters"]] == ["p1", "p2"]
    second.assign(joy=7).to_csv("p2.csv", index=False)
    assert "p2.csv, row 2, column 'joy'" in cli(
        "inspect", "p1.csv", "p2.csv", *flags, "--ignore", "seconds", fails=True
    )


def test_repeated_ids_with_no_rater():
    with pytest.raises(InputError, match='repeats="average"'):
        read(ANSWERS.drop(columns="judge"), **RATED)
    assert ratings(read(ANSWERS.drop(columns="judge"), repeats="average", **RATED)) == MEANS
    lists = ANSWERS.groupby(["item", "size"], sort=False)[["joy", "fear"]].agg(list).reset_index()
    assert ratings(read(lists, repeats="average", **RATED)) == MEANS
    with pytest.raises(InputError, match="several people's ratings"):
        read(lists, **RATED | {"labels": "joy"})


@pytest.mark.parametrize(
    ("change", "recode"),
    [
        (lambda n: list(WORDS)[n - 1], WORDS),
        (lambda n: list(WORDS)[n - 1].upper(), 'None=1,Slightly=2,"So, so=3",Very=4,Extremely=5'),
        ({1: "1 - Not at all", 2: 2, 4: "Very (4)", 5: "5 = Extremely"}, None),
        (lambda n: json.dumps([{"rating": n}]), None),
        (lambda n: 6 - n, {1: 5, 2: 4, 4: 2, 5: 1}),
    ],
)
def test_answers_in_words(tmp_path, change, recode):
    for table in (with_cells(change), with_cells(change).drop(columns="size")):
        data = read(saved(tmp_path, table), rater="judge", recode=recode, features=SIZES, **RATED)
        assert (ratings(data), on_raters(data)) == (MEANS, "")


def test_words_are_never_passed_over_in_silence(tmp_path):
    with pytest.raises(InputError, match=r"words are 'Extremely', 'Very', 'Slightly'.*recode="):
        read(with_cells(lambda n: list(WORDS)[n - 1]), rater="judge", recode="None=1", **RATED)
    with pytest.raises(InputError, match="'1-2 times' is not a finite number"):
        read(with_cells(lambda n: "1-2 times" if n == 1 else n), rater="judge", **RATED)
    path = saved(tmp_path, with_cells(lambda n: "None" if n == 1 else n))
    with pytest.raises(InputError, match="'None' could be the lowest rating, or no answer"):
        read(path, rater="judge", **RATED)
    assert on_raters(read(path, rater="judge", na="None", **RATED)) == ""


def test_json(tmp_path):
    records = [
        {
            "uid": 2**60 + 1,
            "about": {"n": 4, "kind": "a"},
            "counts": [3, 1, 0],
            "by_label": {"e": 3, "n": 1},
            "votes": list("eeen"),
        },
        {
            "uid": 2**60 + 2,
            "about": {"n": 9, "kind": "b"},
            "counts": [0, 2, 2],
            "by_label": {"n": 2, "c": 2},
            "votes": list("nncc"),
        },
    ]
    (tmp_path / "t.jsonl").write_text("\n\n".join(map(json.dumps, records)) + "\n", encoding="utf-8-sig")
    (tmp_path / "t.json").write_text(json.dumps(records))
    for name in ("t.jsonl", "t.json"):
        for options in ({"labels": "counts"}, {"labels": "by_label"}, {"votes": "votes", "labels": "e,n,c"}):
            data = read(tmp_path / name, id="uid", use="about.n", **options)
            assert (data.votes.tolist(), data.feature_names) == ([[3, 1, 0], [0, 2, 2]], ("about.n",))
            assert data.ids[1] == str(2**60 + 2)
    pd.DataFrame(records)[["uid", "counts"]].assign(x=[1.5, 3]).to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet", id="uid", labels="counts").votes.tolist() == [[3, 1, 0], [0, 2, 2]]
    for text, message in {'{"a": 1}\n{"a": ': "line 2: this is not JSON", "[1, 2]": "no list of records"}.items():
        (tmp_path / "t.jsonl").write_text(text)
        with pytest.raises(InputError, match=message):
            read(tmp_path / "t.jsonl")


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_spss_and_stata(tmp_path, suffix, monkeypatch):
    path = tmp_path / f"t.{suffix}"
    table = pd.concat([ANSWERS, ANSWERS[:1].assign(judge="p3")], ignore_index=True).assign(item=[1, 1, 2, 2, 1])
    table = table.astype({"joy": object, "fear": object})
    labels = {"item": {1: "cat", 2: "dog"}, "joy": {1: "Not at all", 5: "Extremely"}}
    if suffix == "sav":
        table.loc[4, ["joy", "fear"]] = 99
        table = table.infer_objects()
        pyreadstat.write_sav(table, path, variable_value_labels=labels, missing_ranges={"joy": [99], "fear": [99]})
    else:
        table.loc[4, ["joy", "fear"]] = "a"
        pyreadstat.write_dta(
            table, path, variable_value_labels=labels, missing_user_values={"joy": ["a"], "fear": ["a"]}
        )
    data = read(path, rater="judge", **RATED)
    assert (list(data.ids), ratings(data)) == (["cat", "dog"], MEANS)
    monkeypatch.setattr(limits, "MOST_CELLS", 10)
    with pytest.raises(InputError, match="the limit is 10"):
        read(path, rater="judge", **RATED)
    path.write_bytes(b"not a data file")
    with pytest.raises(InputError, match="may be damaged"):
        read(path)


def test_several_columns_of_texts():
    table = pd.DataFrame(
        {"premise": ["p", "p"], "hypothesis, short": ["q", "r"], "more": "s", "yes": [4, 0], "no": [1, 5]}
    )
    assert read(table, labels="yes,no", text="premise,more", encode=False).raw.tolist() == [["p", "s"], ["p", "s"]]
    assert read(table, labels="yes,no", text="hypothesis, short", encode=False).raw.tolist() == [["q"], ["r"]]


def test_odd_headings_and_rows(tmp_path):
    lines = [
        'item,seen,background,"Overall, joy?",Comment,"Overall, fear?",Comment',
        'a,"1,3",white,4.5,,1.5,ok',
        'b,"2,3",grey,1.5,x,4.5,',
        'c,"1,2",grey,3,,3,',
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    options = {"labels": "Overall, joy?,Overall, fear?", "scale": (1, 5), "categorical": "background"}
    data = read(tmp_path / "t.csv", ignore="seen,Comment", **options)
    assert (ratings(data)[:2], data.feature_names) == (MEANS, ("background=grey", "background=white"))
    session = pd.concat([ANSWERS, pd.DataFrame({"judge": ["p1"]})], ignore_index=True)
    assert ratings(read(session, rater="judge", missing="drop", **RATED)) == MEANS


def test_files_that_share_a_column_are_not_paired_in_another_order():
    labels, features = (
        pd.DataFrame({"item": [7, 3], "a": [1, 2], "b": [3, 4]}),
        pd.DataFrame({"item": [3, 7], "x": [0.3, 0.7]}),
    )
    with pytest.raises(InputError, match='give id="item"'):
        read(labels, labels="a,b", features=features)
    assert read(labels, labels="a,b", features=features, id="item").X.tolist() == [[0.7], [0.3]]


def panel(n_items=40, n_raters=12):
    rng = np.random.default_rng(0)
    true = rng.uniform(2, 8, (n_items, 1, 2))
    answers = (true + rng.normal(0, 1, (n_items, n_raters, 2))).round().clip(1, 9)
    index = pd.MultiIndex.from_product([range(n_items), [f"r{n}" for n in range(n_raters)]], names=["item", "judge"])
    table = pd.DataFrame(answers.reshape(-1, 2), index, ["joy", "fear"]).reset_index()
    return table.assign(x=true[table["item"], 0, 0] ** 2)


def test_raters_in_reverse_or_at_random_are_named_and_kept(cli):
    table, options = panel(), {"labels": "joy,fear", "scale": (1, 9), "id": "item", "rater": "judge"}
    assert on_raters(read(table, **options)) == ""
    for rater, change in {
        "r3": lambda a: 10 - a,
        "r5": np.random.default_rng(1).permutation,
        "r7": lambda a: 0 * a + 5,
    }.items():
        rows = table["judge"] == rater
        table.loc[rows, ["joy", "fear"]] = change(table.loc[rows, ["joy", "fear"]].to_numpy())
    data = read(table, **options)
    assert "in reverse: r3." in on_raters(data) and "always the same: r5, r7." in on_raters(data)
    np.testing.assert_allclose(ratings(data), table.groupby("item")[["joy", "fear"]].mean())
    own, others = (
        table[(table["judge"] == "r0") == is_own].groupby("item")[["joy", "fear"]].mean() for is_own in (True, False)
    )
    assert data.raters[0]["correlation"] == pytest.approx(
        (own - own.mean()).stack().corr((others - others.mean()).stack())
    )
    assert data.raters[0]["mean_difference"] == pytest.approx((own - others).mean(axis=None))
    assert on_raters(read(table, drop_raters="r3,R5,r7", **options)) == ""
    with pytest.raises(InputError, match="no rater is named 'r99'"):
        read(table, drop_raters="r99", **options)
    table.to_csv("t.csv", index=False)
    cli(
        "fit",
        "t.csv",
        "--labels",
        "joy,fear",
        "--scale",
        1,
        9,
        "--id",
        "item",
        "--rater",
        "judge",
        "--method",
        "ridge",
        "--out",
        "m",
        "--report",
        "r.html",
    )
    assert "The raters" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_memory_grows_with_the_answers_and_not_with_items_times_raters():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "item": np.arange(30_000) // 3,
            "worker": rng.integers(0, 5000, 30_000),
            "choice": rng.choice(list("abc"), 30_000),
        }
    )
    tracemalloc.start()
    data = read(table, id="item", rater="worker", votes="choice")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (
        data.votes.sum() == len(table.drop_duplicates()) and peak < 50e6
    )  # items times raters would take 400 MB a label


def test_a_rating_that_a_tool_wrapped_in_lists_is_read():
    wrapped = with_cells(lambda rating: [{"rating": rating}])
    assert ratings(read(wrapped, rater="judge", **RATED)) == MEANS


def test_items_that_differ_only_in_spelling_are_named():
    data = read(ANSWERS.assign(item=["old cat", "Old Cat", "dog", "dog"]), rater="judge", **RATED)
    assert "similar-ids" in codes(data)


def test_each_raters_file_may_have_its_own_decimal_mark(tmp_path):
    (tmp_path / "p1.csv").write_text("item;size;joy;fear\nold_cat;4;4,75;1,25\ndog;9;1,25;4,75\n")
    (tmp_path / "p2.csv").write_text("item,size,joy,fear\nold_cat,4,4.25,1.75\ndog,9,1.75,4.25\n")
    files = sorted(tmp_path.iterdir())
    assert ratings(read(files, **RATED)) == MEANS
    with pytest.raises(InputError, match="given twice"):
        read([files[0], files[0]], **RATED)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (with_cells(lambda rating: [rating, 1]), RATED | {"rater": "judge"}, "holds several values"),
        (with_cells(lambda rating: f"[{rating}, so so]"), RATED | {"rater": "judge"}, "no list of numbers"),
        (ANSWERS, RATED | {"wide": "{label}_{label}"}, "each once"),
        (ANSWERS, RATED | {"wide": "Q{item}:{label}"}, "no heading fits"),
        (ANSWERS.assign(choice=["size", "age"] * 2), {"votes": "choice", "id": "item"}, "both a chosen label and a"),
        (ANSWERS.assign(choice="yes"), {"votes": "choice", "id": "item"}, "the votes are for 1 label"),
        (ANSWERS.assign(choice=[{"a": 2}] * 4), {"votes": "choice", "id": "item"}, "no chosen label"),
        (ANSWERS.assign(choice=["a", "b", "a;b", "a;c"]), {"votes": "choice", "id": "item"}, "one label or several"),
    ],
)
def test_what_could_be_misread_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        read(table, **options)

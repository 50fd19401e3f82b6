"""With no extra options, a user's table gives the right answer, or a stop that names the way on."""

import json
import re
import shlex
import stat
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import cdlearn
from cdlearn import InputError, datasets

OPTIONS = {"labels": "joy,fear", "scale": (1, 9)}
FLAGS = ["--labels", "joy,fear", "--scale", 1, 9]
RIDGE = ["--method", "ridge", "--folds", 0]


def faces(n_rows=80, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["smile", "brow"])
    return table.assign(
        joy=(5 + table["smile"] + rng.normal(0, 0.8, n_rows)).clip(1, 9), fear=rng.uniform(2, 8, n_rows)
    )


def panel(reversed_rater=None):
    table = faces().rename_axis("face").reset_index().assign(face=lambda table: "secret" + table["face"].astype(str))
    rng = np.random.default_rng(1)
    parts = []
    for rater in ("W1", "W2", "W3"):
        ratings = (table[["joy", "fear"]] + rng.normal(0, 0.7, (80, 2))).clip(1, 9)
        parts.append(table.assign(rater=rater, **(10 - ratings if rater == reversed_rater else ratings)))
    return pd.concat(parts, ignore_index=True)


NOISE = np.random.default_rng(5).normal(size=80)
DOUBTFUL = {
    "men": lambda table: table["joy"] + 0.3 * NOISE,
    "total": lambda table: table["joy"] + table["fear"],
    "FearSD": lambda table: np.abs(NOISE),
    "post": lambda table: (1_650_000_000 + 1e6 * NOISE).round(),
    "trial": lambda table: np.arange(80) + 7,
    "weight": lambda table: np.where(table.index < 3, -99, NOISE),
    "remark": lambda table: np.where(table.index < 3, 1.5, np.nan),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_doubtful_column_stops_with_the_option_to_type(cli, name):
    faces().assign(**{name: DOUBTFUL[name]}).to_csv("t.csv", index=False)
    said = cli("inspect", "t.csv", *FLAGS, fails=True)
    assert f"no features: {name} (" in said
    advice = shlex.split(re.search(r"as in (--use \S+)\.", said)[1])
    facts = json.loads(cli("inspect", "t.csv", *FLAGS, *advice, "--json"))
    assert (facts["rows"], facts["features"]) == (80, 2)


def test_the_advice_leaves_out_a_statistic_whose_label_is_spelt_otherwise():
    table = faces().assign(joy_Mn_Fem=NOISE, Angst_Mn_Mal=NOISE[::-1])
    with pytest.raises(InputError, match='as in use="smile,brow"'):
        datasets.read(table, **OPTIONS)


def test_what_is_named_is_taken_and_nothing_else():
    table = faces().assign(**DOUBTFUL)
    assert datasets.read(table, use="total,smile", **OPTIONS).feature_names == ("smile", "total")
    with pytest.raises(InputError, match="all but determine 'joy'"):
        datasets.read(faces().assign(z=lambda table: 3 - 2 * table["joy"] + table["brow"]), **OPTIONS)


def test_inspect_needs_no_features_but_fit_does(cli):
    faces()[["joy", "fear"]].to_csv("t.csv", index=False)
    assert json.loads(cli("inspect", "t.csv", *FLAGS, "--json"))["features"] == 0
    assert "there are no features" in cli("fit", "t.csv", *FLAGS, "--out", "m", fails=True)


def test_where_picks_rows_and_previews_must_be_decided_on(cli):
    channels = np.where(np.arange(80) < 5, "preview", "anonymous")
    faces().assign(DistributionChannel=channels, wave=["a", "b"] * 40).to_csv("t.csv", index=False)

    def rows(*conditions):
        flags = [word for condition in conditions for word in ("--where", condition)]
        return json.loads(cli("inspect", "t.csv", *FLAGS, *flags, "--json"))["rows"]

    for flags in ([], ["--where", "wave=a"]):
        assert "--where 'DistributionChannel!=preview'" in cli("inspect", "t.csv", *FLAGS, *flags, fails=True)
    assert rows("DistributionChannel!=preview") == 75
    assert rows("DistributionChannel=Preview,anonymous") == 80
    assert rows("DistributionChannel!=preview", "wave=a") == 37
    assert "no row has 'c' in 'wave'" in cli("inspect", "t.csv", *FLAGS, "--where", "wave!=c", fails=True)


CHOICES = [{"result": [{"type": "choices", "value": {"choices": [label]}}]} for label in ("joy", "joy", "fear")]


@pytest.mark.parametrize("cell", ["joy;joy;fear", ["joy", "joy", "fear"], {"choices": ["joy", "joy", "fear"]}, CHOICES])
@pytest.mark.parametrize("shape", ["list", "lines", "by id"])
def test_votes_in_json(tmp_path, cell, shape):
    records = {"a": {"about": {"x": 1.5}, "vote": cell}, "b": {"about": {"x": 0.5}, "vote": "fear"}}
    listed = [{"id": key} | record for key, record in records.items()]
    texts = {"list": json.dumps(listed), "lines": "\n".join(map(json.dumps, listed)), "by id": json.dumps(records)}
    (tmp_path / "t.json").write_text(texts[shape])
    data = datasets.read(tmp_path / "t.json", votes="vote")
    assert (list(data.ids), data.feature_names) == (["a", "b"], ("about.x",))
    np.testing.assert_allclose(data.D, [[1 / 3, 2 / 3], [1, 0]])


def test_what_may_be_no_vote_stops_and_a_repeat_counts_once():
    rows = [("a", "W1", "joy"), ("a", "W1", "joy"), ("a", "W2", "fear"), ("b", "W1", "joy"), ("b", "W2", "-99")]
    table, layout = pd.DataFrame(rows, columns=["id", "who", "vote"]), {"rater": "who", "votes": "vote"}
    with pytest.raises(InputError, match="-99 looks like a code"):
        datasets.read(table, **layout)
    np.testing.assert_allclose(datasets.read(table, na=-99, **layout).D, [[0.5, 0.5], [0, 1]])


def test_cells_beside_a_table_are_left_out_and_a_second_table_stops(tmp_path):
    faces(9).to_excel(tmp_path / "t.xlsx", index=False)
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    book.active["E3"], book.active["G5"] = "check this", 4
    book.save(tmp_path / "t.xlsx")
    np.testing.assert_allclose(datasets.read(tmp_path / "t.xlsx", **OPTIONS).X, faces(9)[["smile", "brow"]])
    (tmp_path / "t.csv").write_text("\n".join([faces(9).to_csv(index=False)] * 2))
    with pytest.raises(InputError, match=r"a second table.*Reshape a table"):
        datasets.read(tmp_path / "t.csv", **OPTIONS)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", "радость страх солнце война дружба печаль надежда любовь праздник одиночество"),
        ("cp1250", "miłość radość śmierć żałoba przyjaźń księżyc źródło gęś łąka nadzieja"),
        ("gb18030", "快乐 恐惧 太阳 战争 友谊 悲伤 希望 爱情 节日 孤独"),
    ],
)
def test_words_in_a_code_page_under_english_headings(tmp_path, encoding, words):
    faces(10).assign(id=words.split()).to_csv(tmp_path / "t.csv", index=False, encoding=encoding)
    assert list(datasets.read(tmp_path / "t.csv", **OPTIONS).ids) == words.split()


def test_a_rater_in_reverse_stops_until_the_user_decides():
    layout = OPTIONS | {"id": "face", "rater": "rater"}
    with pytest.raises(InputError, match=r"in reverse: W2\..*drop_raters=.W2"):
        datasets.read(panel("W2"), **layout)
    assert datasets.read(panel("W2"), drop_raters="W2", **layout).agreement.min() > 0.8
    kept = datasets.read(panel("W2"), keep_raters="W2", **layout)
    assert [rater["verdict"] for rater in kept.raters] == ["", "reversed", ""]


def test_ratings_in_give_ratings_out_with_training_items_marked():
    model = cdlearn.fit(datasets.read(faces(), **OPTIONS), "ridge", folds=0)
    found = model.predict(pd.concat([faces().head(3), faces(200, seed=1)]))
    assert list(found["seen"]) == [True] * 3 + [False] * 200
    assert found["joy"].mean() == pytest.approx(5, abs=0.3)
    assert "seen" not in model.predict(faces(seed=1))


def test_shares_alone_give_no_ratings():
    table = faces()
    table[["joy", "fear"]] = table[["joy", "fear"]].div(table["joy"] + table["fear"], axis=0)
    with pytest.warns(cdlearn.BackgroundWarning):
        model = cdlearn.fit(datasets.read(table, **OPTIONS), cdlearn.AnchoredCDL(n_steps=2), folds=0)
    np.testing.assert_allclose(model.predict(faces(seed=1)).sum(axis=1), 1)
    for ask in (model.item_ratings, lambda: model.predict(table, units="ratings")):
        with pytest.raises(InputError, match="no anchors and had no prior"):
            ask()


def test_predict_drops_no_row_that_looks_like_a_total(cli):
    faces().to_csv("t.csv", index=False)
    cli("fit", "t.csv", *FLAGS, *RIDGE, "--out", "m")
    Path("new.csv").write_text("id,smile,brow\nlow,-1,0.5\nhigh,1,1.5\naverage,0,1\n")
    cli("predict", "m", "new.csv", "--out", "p.csv")
    assert list(pd.read_csv("p.csv")["id"]) == ["low", "high", "average"]


@pytest.mark.parametrize("decision", ["--keep-raters", "--drop-raters"])
def test_a_saved_model_holds_no_names_unless_asked(cli, tmp_path, decision):
    panel("W2").to_csv("t.csv", index=False)
    faces().head(2).to_csv("new.csv", index=False)
    fit = ["fit", tmp_path / "t.csv", *FLAGS, "--id", "face", "--rater", "rater", decision, "W2", *RIDGE, "--out", "m"]
    for flags, nearest in (([], "row 3"), (["--keep-names"], "secret1")):
        cli(*fit, *flags)
        content = Path("m").read_bytes()
        description = content[8 : 8 + int.from_bytes(content[:8], "little")].decode()
        assert [name in description for name in ("secret", "W2")] == [bool(flags)] * 2
        assert tmp_path.name not in description
        assert ("and no texts, ids" in cli("inspect", "m")) != bool(flags)
        cli("predict", "m", "new.csv", "--diagnostics", "--out", "p.csv")
        assert pd.read_csv("p.csv").at[1, "nearest"] == nearest


def test_outputs_are_checked_before_the_work_and_keep_their_permissions(cli):
    faces().to_csv("t.csv", index=False)
    fit = ["fit", "t.csv", *FLAGS, "--method", "ridge", "--out", "m"]
    assert "another output" in cli(*fit, "--out-of-fold", "m", "--force", fails=True)
    Path("mine.csv").write_text("my work")
    assert "mine.csv exists" in cli(*fit, "--out-of-fold", "mine.csv", fails=True)
    assert not Path("m").exists()
    cli(*fit)
    Path("m").chmod(0o600)
    cli(*fit)
    assert stat.S_IMODE(Path("m").stat().st_mode) == 0o600
    with pytest.raises(InputError, match="force=True"):
        cdlearn.save_model(cdlearn.load_model("m"), "mine.csv")
    assert Path("mine.csv").read_text() == "my work"

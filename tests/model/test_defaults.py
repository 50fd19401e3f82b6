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


def as_people_save_it(table):
    """A title, a row of units, a total and a footnote, with semicolons and decimal commas."""
    lines = table.to_csv(sep=";", decimal=",", index=False).splitlines()
    total = ";".join(["Total", *(f"{value:.2f}".replace(".", ",") for value in table.iloc[:, 1:].sum())])
    units = ";".join(["", *["points"] * (table.shape[1] - 1)])
    return "\r\n".join(["Gesichter, Größe", lines[0], units, *lines[1:], total, "Note: made up"]).encode("cp1252")


def test_inspect_prints_each_decision_as_a_flag_that_repeats_it(cli):
    table = faces(30).round(2).rename_axis("face").reset_index()
    table["face"] = "süß " + table["face"].astype(str)
    Path("t.csv").write_bytes(as_people_save_it(table))
    guessed = json.loads(cli("inspect", "t.csv", *FLAGS, "--json"))
    flags = shlex.split(guessed["flags"])
    for decision in (
        "--separator ;",
        "--header-row 2",
        "--data-rows 4 33",
        "--decimal ,",
        "--id face",
        "--use smile,brow",
    ):
        assert decision in " ".join(flags)
    assert guessed["first_items"] == {"columns": list(table), "rows": table.head().to_numpy().tolist()}
    told = json.loads(cli("inspect", "t.csv", *flags, "--json"))
    assert {**told, "notes": 0, "note_records": 0} == {**guessed, "notes": 0, "note_records": 0}
    assert guessed["flags"] in cli("inspect", "t.csv", *FLAGS) and "süß 4" in cli("inspect", "t.csv", *FLAGS)


def test_being_told_overrules_each_guess(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("item,x,joy,fear\nlow,1,2,2\nhigh,4,4,6\nmean,2.5,3,4\n")
    options = OPTIONS | {"use": "x"}
    assert [(note.code, note.rows) for note in datasets.read(path, **options).notes if note.rows] == [("total", (4,))]
    assert list(datasets.read(path, data_rows=(3, 4), **options).ids) == ["high", "mean"]
    path.write_text("item:x:joy:fear\na,b:1:2:2\nc,d:4:4:6\n")
    assert list(datasets.read(path, separator=":", **options).ids) == ["a,b", "c,d"]
    for bad in ({"data_rows": (1, 2)}, {"data_rows": (3, 2)}, {"separator": "::"}):
        with pytest.raises(InputError, match=next(iter(bad))):
            datasets.read(path, **{"separator": ":"} | bad, **options)


@pytest.mark.slow
def test_a_note_is_the_same_record_at_every_door(cli):
    table = faces().assign(joy=NOISE.clip(-3, 3) + 5)
    table.to_csv("t.csv", index=False)
    with pytest.warns(UserWarning, match="learned nothing") as raised:
        cdlearn.fit(datasets.read("t.csv", **OPTIONS), "ridge")
    note = raised[0].message.args[0]
    assert (note.code, note.level) == ("no-better", "warning")
    assert note.line in cli("fit", "t.csv", *FLAGS, "--method", "ridge", "--out", "m.cdl", "--report", "r.html")
    assert note.line in Path("r.html").read_text(encoding="utf-8")
    stored = cdlearn.Model.load("m.cdl").describe()["findings"]
    assert note.to_mapping() in [finding.to_mapping() for finding in stored]


@pytest.mark.slow
def test_a_report_names_no_folder(cli, tmp_path):
    table = faces().rename_axis("id").reset_index()
    table[["id", "joy", "fear"]].to_csv("t.csv", index=False)
    table[["id", "smile", "brow"]][5:].to_csv("x.csv", index=False)
    files = [tmp_path / "t.csv", "--features", tmp_path / "x.csv", "--missing", "drop"]
    cli("fit", *files, *FLAGS, "--method", "ridge", "--out", "m.cdl", "--report", "r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "x.csv" in page and tmp_path.name not in page


def test_groups_that_part_twins_are_held_out_together():
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.normal(size=(60, 4)), columns=list("abcd"))
    items[["joy", "fear"]] = rng.uniform(2, 8, size=(60, 2))
    table = items.loc[items.index.repeat(2)].assign(site=np.arange(120) // 4 * 2 + np.arange(120) % 2)
    with pytest.warns(UserWarning, match="learned nothing"):
        model = cdlearn.fit(datasets.read(table, group="site", use="a:d", **OPTIONS), "aa_knn")
    assert "groups-joined" in [note.code for note in model.describe()["findings"]]
    assert (model.validation.predictions["fold"].to_numpy().reshape(-1, 2).std(axis=1) == 0).all()


def test_a_killed_writers_scratch_file_is_cleared(cli):
    faces().to_csv("t.csv", index=False)
    for name in (".partial-12-m.cdl", ".partial-12-other-m.cdl"):
        Path(name).write_text("half")
    cli("fit", "t.csv", *FLAGS, *RIDGE, "--out", "m.cdl")
    assert [path.name for path in Path().glob(".partial-*")] == [".partial-12-other-m.cdl"]


ODD = pd.DataFrame(
    {
        "id": [2**60 + 1, 2**60 + 2, 2**60 + 3, 2**60 + 4],
        "kind": ["süß", "süß", "NULL", "herb"],
        "x": [41, 99.9, 12.3, 7],
        "joy": [2, 3, 5, 8],
        "fear": [1, 5, 3, 2],
    }
)


@pytest.mark.parametrize("suffix", ["xlsx", "dta", "sav", "parquet"])
def test_each_format_reads_as_csv_does(tmp_path, suffix):
    import pyreadstat

    path = tmp_path / f"t.{suffix}"
    options = OPTIONS | {"use": "x", "categorical": "kind", "na": "99.9", "missing": "impute"}
    as_text = ODD.assign(id=ODD["id"].astype(str))
    more = {}
    if suffix == "xlsx":
        as_text.assign(kind=["süß_x000D_", *ODD["kind"][1:]]).to_excel(path, index=False)
        book = openpyxl.load_workbook(path)
        book.active["C2"].number_format = '0" % agree"'
        book.save(path)
    elif suffix == "dta":
        as_text.astype({"x": "float32"}).to_stata(path, write_index=False, version=118)
    elif suffix == "sav":
        pyreadstat.write_sav(as_text, path)
        assert len(datasets.read(path, encoding="latin-1", **options).X) == 4
    else:
        import pyarrow.parquet

        columns = {name: [*cells, None] for name, cells in ODD.items()} | {"joy": [*ODD["joy"], 9]}
        pyarrow.parquet.write_table(pyarrow.table(columns), path)
        more = {"where": "joy!=9"}
    ODD.to_csv(tmp_path / "t.csv", index=False)
    expected, data = datasets.read(tmp_path / "t.csv", **options), datasets.read(path, **options, **more)
    assert (list(data.ids), data.categories) == (list(as_text["id"]), {"kind": ["herb", "süß"]})
    np.testing.assert_allclose(data.X, expected.X, rtol=1e-14)
    assert data.X[[0, 1], 0] == pytest.approx([41, 20.1])


def test_what_is_too_large_or_broken_is_refused_quickly(tmp_path, monkeypatch):
    import pyreadstat

    from cdlearn.io import table as limits

    path = tmp_path / "t.json"
    row = {"id": "a", "x": 1, "joy": 2, "fear": 3}
    for change, cause in [({"x": 10**400}, "not a finite number"), ({"id": "b\ud83d"}, "half a character")]:
        path.write_text(json.dumps([row, row | {"id": "b"} | change]))
        with pytest.raises(InputError, match=f"row 2.*{cause}"):
            datasets.read(path, use="x", **OPTIONS)
    with pytest.raises(InputError, match="limit for answers"):
        datasets.read(pd.DataFrame({"id": ["a"], "v": [str(["joy", "fear"] * 500_000)]}), votes="v")
    pyreadstat.write_sav(pd.concat([ODD] * 500).assign(kind="x" * 2000), tmp_path / "t.zsav", compress=True)
    monkeypatch.setattr(limits, "MOST_BYTES", (tmp_path / "t.zsav").stat().st_size + 1)
    with pytest.raises(InputError, match="unpacks to"):
        datasets.read(tmp_path / "t.zsav", **OPTIONS)


def test_a_regressor_takes_a_random_state():
    table = faces(30)
    first, second = (
        cdlearn.RatingRegressor(n_steps=2, random_state=np.random.RandomState(1)).fit(table[["smile"]], table["joy"])
        for _ in range(2)
    )
    np.testing.assert_array_equal(first.predict(table[["smile"]]), second.predict(table[["smile"]]))

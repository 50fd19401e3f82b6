"""Files as people save them must give the same result as a clean one, or a message that names the cause."""

import csv
import io
import struct
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from said import codes
from scipy import sparse
from scipy.io import savemat

import cdlearn.io.table
from cdlearn import InputError
from cdlearn.datasets import read

CLEAN = "id,größe,weight,joy,anger\na,1.5,2000.25,1,3\nb,-2.5,0,4,4\nc,0.125,7,5,1.25\n"
X = np.array([[1.5, 2000.25], [-2.5, 0], [0.125, 7]])
RATINGS = np.array([[1, 3], [4, 4], [5, 1.25]])
D = RATINGS / RATINGS.sum(axis=1, keepdims=True)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(content, name="data.csv"):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def check(data):
    np.testing.assert_allclose(data.X, X)
    np.testing.assert_allclose(data.D, D)
    return data


def ratings(file, **options):
    return read(file, **({"labels": ["joy", "anger"], "scale": (1, 5)} | options))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("data.xlsx")
    return "data.xlsx"


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "thousands": EUROPEAN.replace("2000,25", "2.000,25"),
    "spaced thousands": EUROPEAN.replace("2000,25", "2\u00a0000,25"),
    "quoted thousands": CLEAN.replace("2000.25", '"2,000.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "sep line": "sep=;\n" + EUROPEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR under an empty row": f"Title\n\n{CLEAN}".replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "every cell quoted, between bars": "".join('"' + line.replace(",", '"|"') + '"\n' for line in CLEAN.split()),
    "spaces under a title": "Study 4, autumn\n" + CLEAN.replace(",", " "),
    "title": "Study 4, autumn\n\nExported,2024\n" + CLEAN,
    "group names": ",body,body,mood,mood\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "units": CLEAN.replace("\na", "\nname,cm,g,pts,pts\na"),
    "one unit": CLEAN.replace("\na", "\n,cm,,,\na"),
    "dashes for units": CLEAN.replace("\na", "\n,-,-,-,-\na"),
    "spreads under a second header": (
        "id,größe,weight,joy,,anger,\n,,,SD,M,M,SD\na,1.5,2000.25,9,1,3,9\nb,-2.5,0,9,4,4,9\nc,0.125,7,9,5,1.25,9\n"
    ),
    "sums and means": CLEAN + "Total,-0.875,2007.25,10,8.25\nMean,-0.29,669.08,3.33,2.75\n",
    "an item called mean": CLEAN.replace("c,", "mean,"),
    "an item called TRUE": CLEAN.replace("id", "word").replace("b,", "TRUE,"),
    "footnote": CLEAN + "\nSource: our own study\n",
    "an empty column": CLEAN.replace("\n", ",\n").replace(",\n", ",notes\n", 1),
    "a long text": CLEAN.replace("a,", '"' + "word, " * 30_000 + '",'),
    "a text of several lines": CLEAN.replace("a,", '"one, two, 3, four, five\nand ""six""",'),
    "stray quotes between tabs": CLEAN.replace(",", "\t")
    .replace("a\t", '"Great, he said\t')
    .replace("c\t", 'a 12" pie\t'),
    "a stray quote that ends a cell": CLEAN.replace(",", "\t").replace("a\t", '"Great\t').replace("c\t", '12"\t'),
    "a ditto mark between tabs": CLEAN.replace(",", "\t").replace("b\t", '"\t'),
    "letter case": CLEAN.replace("joy", " JOY ").replace("id", "ID"),
    "unnamed index": CLEAN.replace("id", ""),
    "index and id": "".join(f"{n},{line}\n" for n, line in zip(["", 0, 1, 2], CLEAN.splitlines(), strict=True)),
    "R's row names": CLEAN.replace("id,", ""),
    **{
        encoding: CLEAN.encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(form):
    data = check(ratings(save(FORMS[form])))
    assert data.feature_names == ("größe", "weight")
    np.testing.assert_allclose(data.background, [0.6, 0.2, 0.375])


@pytest.mark.parametrize("n_rows", [3, 3000])
@pytest.mark.parametrize(
    ("encoding", "name"),
    {
        **{"cp1252": "süß", "cp1250": "słodki", "cp1251": "радость", "cp1253": "χαρά", "cp1254": "doğa"},
        **{"gb18030": "快乐", "cp932": "喜び", "cp949": "기쁨", "big5": "快樂", "mac_roman": "süß", "utf-8": "½–§"},
    }.items(),
)
def test_a_heading_in_a_code_page_is_read_or_asked_about(encoding, name, n_rows):
    text = f"x,{name},anger\n" + "".join(f"{row}.5,1,3\n" for row in range(n_rows))
    path, options = save(text.encode(encoding)), {"labels": [name, "anger"]}
    if encoding in ("cp1254", "gb18030"):  # one short word does not tell these from others
        with pytest.raises(InputError, match="give `encoding`"):
            ratings(path, **options)
        options["encoding"] = encoding
    assert ratings(path, **options).label_names == (name, "anger")


@pytest.mark.parametrize("seed", range(10))
def test_a_short_turkish_list_is_not_taken_for_a_western_one(seed):
    words = "ağaç çiçek güneş kış ışık öğretmen şeker köpek kadın çocuk yağmur dağ üzüntü öfke savaş barış ölüm yaşam"  # noqa: RUF001
    drawn = np.random.default_rng(seed).choice(words.split(), 12, replace=False).tolist()
    path = save(("word,x,joy,anger\n" + "".join(f"{word},1.5,1,3\n" for word in drawn)).encode("cp1254"))
    assert ratings(path, id="word").ids.tolist() == drawn


def test_the_encoding_can_be_given():
    file = save(CLEAN.replace("größe", "рост").encode("koi8_r"))
    assert check(ratings(file, encoding="koi8_r")).feature_names[0] == "рост"
    for encoding, message in {"utf-8": "not valid utf-8", "klingon": "not a known encoding"}.items():
        with pytest.raises(InputError, match=message):
            ratings(file, encoding=encoding)


def test_a_decimal_comma_far_down_settles_the_points_above():
    data = ratings(save("id;x;y;joy;anger\n" + "".join(f"r{n};1.250;3;1;3\n" for n in range(500)) + "z;1;2,5;1;3\n"))
    assert data.X[[0, -1]].tolist() == [[1250, 3], [1, 2.5]]


def test_names_are_kept_as_written():
    data = ratings(save("x,code,who,joy,anger\n1.5,007,NA,1,2\n2.5,7,None,2,3\n"), id="code", group="who")
    assert (list(data.ids), list(data.groups)) == (["007", "7"], ["NA", "None"])


@given(
    values=st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 2), min_size=2, max_size=8, unique=True),
    style=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", ".")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    index=st.booleans(),
)
def test_what_pandas_writes_is_read_back(tmp_path_factory, values, style, encoding, index):
    path = tmp_path_factory.mktemp("csv") / "data.csv"
    frame = pd.DataFrame(values, columns=["é", "b"]).assign(p=0.25, q=0.75)
    frame.to_csv(path, sep=style[0], decimal=style[1], encoding=encoding, index=index)
    np.testing.assert_array_equal(read(path, labels=["p", "q"]).X, values)


@given(
    texts=st.lists(st.sampled_from(["a b", "x, y; z", 'say "hi"', "two\r\nlines", "", "NA"]), min_size=3, max_size=3),
    separator=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.lists(st.sampled_from(["", "My study", '"Of ""two""\nlines"', '5" disks']), max_size=3),
    quoting=st.sampled_from([csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8-sig", "utf-16-be", "cp1252"]),
)
@settings(max_examples=150)
@pytest.mark.slow
def test_no_row_is_lost(tmp_path_factory, texts, separator, newline, above, quoting, encoding):
    if (encoding, newline) == ("cp1252", "\r"):  # only a Mac ends its lines so
        encoding = "mac_roman"
    frame = pd.read_csv(io.StringIO(CLEAN)).assign(note=texts)
    text = newline.join([*above, frame.to_csv(sep=separator, lineterminator=newline, quoting=quoting, index=False)])
    data = check(ratings(save(text.encode(encoding), tmp_path_factory.mktemp("csv") / "data.csv")))
    assert data.feature_names == ("größe", "weight")


@given(
    st.sampled_from(["csv", "arff", "mat", "npz", "xlsx", "parquet"]),
    st.binary(max_size=60) | st.text('01,;."\n a@', max_size=40).map(str.encode),
)
def test_rubbish_gets_a_message(tmp_path_factory, suffix, content):
    with pytest.raises(InputError, match="data"):
        ratings(save(content, tmp_path_factory.mktemp("rubbish") / f"data.{suffix}"))


FAULTS = {
    "row 3, column 'weight': the value is missing": CLEAN.replace(",0,", ",,"),
    "row 4, column 'weight': the value is missing": CLEAN.replace(",7,", ",NaN,"),
    "row 4, column 'weight': 'about 7' is not": CLEAN.replace(",7,", ",about 7,"),
    "row 4, column 'weight': 'inf' is not": CLEAN.replace(",7,", ",inf,"),
    "row 4, column 'weight': '1_0' is not": CLEAN.replace(",7,", ",1_0,"),
    "row 4, column 'joy': 6 is off the scale 1 to 5": CLEAN.replace(",5,", ",6,"),
    "row 4, column 'id': the id 'a' is a duplicate of row 2": CLEAN.replace("c,", "a,"),
    "row 3: there are 6 values but 5": CLEAN.replace("-2.5", "-2,5"),
    "row 3: a quotation mark is never closed": CLEAN.replace("b,", '"b,'),
    "row 2: a quotation mark is never closed": CLEAN.replace("a,", '"a,').replace("c,", '12" c,'),
    "row 404: there are 6 values but 5": CLEAN + "".join(f"r{n},1,2,3,4\n" for n in range(399)) + "z,1,2,3,4,5\n",
    "binary or damaged": CLEAN + "".join(f"r{n},1,2,3,4\n" for n in range(9999)) + "z,1,2\x005,3,4\n",
    "row 3, column 'größe': 45 has no percent sign": CLEAN.replace("1.5", "40%").replace("-2.5", "45"),
    "two columns are named 'joy'": CLEAN.replace("weight", "joy"),
    "no column is named 'joy'. Did you mean 'joys'": CLEAN.replace("joy", "joys"),
    "'1,234' could be 1234 or 1.234. Choose with decimal=": "x;joy;anger\n1,234;1;2\n5;2;3\n",
    "no data rows": CLEAN.splitlines()[0],
    "no features": "id,joy,anger\na,1,2\nb,2,3\n",
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_located(message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        ratings(save(FAULTS[message]))


def shares(*rows, **options):
    return read(
        save("x,p,q,r\n" + "".join(f"{n}.5,{row}\n" for n, row in enumerate(rows))), **({"labels": "p:r"} | options)
    )


@pytest.mark.parametrize(
    ("rows", "kind"),
    [
        ((".2,.3,.5", ".1,.1,.8"), "distributions"),
        (("20,30,50", "10,10,80"), "percentages"),
        (("20%,30%,50%", "10%,10%,80%"), "distributions"),
        (("2,3,5", "2,2,16"), "counts"),
    ],
)
def test_kinds_of_label(rows, kind):
    data = shares(*rows)
    np.testing.assert_allclose(data.D, [[0.2, 0.3, 0.5], [0.1, 0.1, 0.8]])
    assert kind in data.notes[0]
    assert data.background is None


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ((".2,.3,.5", "-.1,.3,.8"), {}, "row 3, column 'p': -0.1 is negative"),
        ((".2,.3,.5", ".2,.3,.5", "0,0,0"), {}, "row 4, columns 'p', 'q', 'r': every label is zero"),
        (("2,3,5", "0,0,0", "4,1,1"), {}, "row 3.*every label is zero"),
        ((".2,.3,.5", ".2,.3,.5", ".2,.3,.9"), {}, "row 4.*sum to 1.4"),
        (("1,-1,-1", "-1,1,1"), {}, "not distributions"),
        (("20,30,50", "10,10,80"), {"scale": (0, 100)}, "kind=.percentages. or kind=.ratings"),
    ],
)
def test_bad_labels(rows, options, message):
    with pytest.raises(InputError, match=message):
        shares(*rows, **options)


def test_percent_signs_on_a_scale_to_100():
    np.testing.assert_allclose(shares("45%,30%,15%", "10%,20,60%", scale=(0, 100)).background, [0.7, 0.7])
    book = openpyxl.load_workbook(workbook(data=[["x", "p", "q"], [1.5, 0.45, 0.15], [2.5, 0.07, 0.53]]))
    for cell in (cell for row in book.active["B2:C3"] for cell in row):
        cell.number_format = "0%"
    book.save("data.xlsx")
    np.testing.assert_allclose(read("data.xlsx", labels="p,q", scale=(0, 100)).background, [0.7, 0.7])


def test_zero_intensities_are_all_background():
    data = shares("0,0,0", "0,5,0", "1,0,0", scale=(0, 5))
    assert (data.background[0], list(data.blank)) == (1, [True, False, False])
    assert (data.notes[-1].code, data.notes[-1].rows) == ("blank-rows", (2,))


def test_an_empty_background_is_no_anchor_and_roles_are_not_features():
    data = read(save("who,x,level,p,q\nann,1,0.4,.5,.5\nbo,2,,.2,.8\n"), group="who", background="level")
    np.testing.assert_array_equal(data.background, [0.4, np.nan])
    assert (data.feature_names, data.label_names, list(data.groups)) == (("x",), ("p", "q"), ["ann", "bo"])


def test_no_header():
    with pytest.raises(InputError, match=r"3 rows x 3 numeric.*no features"):
        read(save('a.png,"(0, 0)",4,0,1\nb.png,"(0, 0)",1,2,0\nc.png,"(0, 0)",7,0,2\n'))
    check(ratings(save(CLEAN.split("\n", 1)[1]), labels="column4:column5"))
    with pytest.raises(InputError, match="row 1, column 'column1': the value is missing"):
        read(save(",2.5,3,4\n1.5,2,3,4\n1,2.5,3,1\n"), labels="column3,column4")
    pd.DataFrame(np.c_[X, D]).to_csv("numbered.csv", index=False)
    check(read("numbered.csv"))


def test_two_files():
    frame = pd.read_csv(io.StringIO(CLEAN))
    frame[["id", "joy", "anger"]].to_csv("labels.csv", index=False)
    frame.iloc[::-1, :3].to_parquet("features.parquet")
    check(ratings("labels.csv", features="features.parquet"))
    frame.iloc[:2, :3].to_csv("short.csv", index=False)
    with pytest.raises(InputError, match=r"labels.csv, row 4, column 'id': the id 'c' is not in short.csv"):
        ratings("labels.csv", features="short.csv")
    frame.iloc[:2, 1:3].to_csv("short.csv", index=False)
    with pytest.raises(InputError, match=r"has 3 rows but short.csv has 2"):
        ratings("labels.csv", features="short.csv")


def test_workbooks():
    rows = [
        ["id", "x", "y", "Joy", "Anger"],
        *([name, *values] for name, values in zip("abc", np.c_[X, RATINGS].tolist(), strict=True)),
    ]
    check(ratings(workbook(notes=[["About the study"]], data=[["Title"], [], *([None, *row] for row in rows)])))
    check(ratings(workbook(data=[line.split(";") for line in EUROPEAN.splitlines()])))
    with pytest.raises(InputError, match=r"first, second, notes.*`sheet`"):
        ratings(workbook(first=rows[:3], second=rows, notes=[["About"]]))
    check(ratings("data.xlsx", sheet="Second"))


def test_merged_cells_and_formulas():
    rows = [["group", "x", "joy", "anger"], ["ann", 1.5, 1, 3], [None, 2.5, 4, 4], ["bo", 0.5, 5, 2]]
    book = openpyxl.load_workbook(workbook(data=rows))
    book.active.merge_cells("A2:A3")
    book.save("data.xlsx")
    assert list(ratings("data.xlsx").groups) == ["ann", "ann", "bo"]
    for cell in ("B2", "B3", "B4"):
        book.active[cell] = "=1+1"
    book.save("data.xlsx")
    with pytest.raises(InputError, match="row 2, column 'x': this formula has no stored value"):
        ratings("data.xlsx", missing="drop")


@pytest.mark.parametrize(
    "index", [pd.Index([7, 3, 5], name="item"), pd.RangeIndex(3, name="item"), pd.Index(list("abc"), name="id")]
)
def test_an_index_is_the_id(index):
    frame = pd.DataFrame(np.c_[X, RATINGS], index, ["x", "y", "joy", "anger"])
    frame.to_parquet("data.parquet")
    for source in ("data.parquet", frame):
        for options in ({}, {"id": index.name}):
            assert list(check(ratings(source, **options)).ids) == list(map(str, index))


def test_matlab_structs_and_cells():
    savemat("data.mat", {"data": {"features": X, "labels": D, "group": np.array(["ann", "ann", "bo"], dtype=object)}})
    assert list(check(read("data.mat")).groups) == ["ann", "ann", "bo"]


def test_matlab_with_objects():
    def element(kind, payload):
        return struct.pack("<II", kind, len(payload)) + payload + bytes(-len(payload) % 8)

    def string_object(name):
        """Class 17, as MATLAB writes a string, a table or a datetime."""
        empty = (
            element(6, struct.pack("<II", 13, 0))
            + element(5, struct.pack("<ii", 0, 0))
            + element(1, b"")
            + element(6, b"")
        )
        names = b"".join(element(1, text) for text in (name, b"MCOS", b"string"))
        return element(14, element(6, struct.pack("<II", 17, 0)) + names + element(14, empty))

    savemat(stream := io.BytesIO(), {"features": X, "labels": D})
    data = check(read(save(stream.getvalue() + string_object(b"group") + string_object(b"when"), "data.mat")))
    assert any(note.code == "variables-left-out" and "group, when" in note for note in data.notes)


def test_a_pair_of_npy_files():
    np.save("labels.npy", D)
    np.save("features.npy", X)
    check(read("labels.npy", features="features.npy"))


def test_running_out_of_memory_is_not_called_damage(monkeypatch):
    monkeypatch.setattr(pd, "read_csv", lambda *_, **__: np.empty(2**50))
    with pytest.raises(InputError, match="memory ran out"):
        ratings(save(CLEAN))


@pytest.mark.parametrize(
    "variables",
    [
        {"features": X, "labels": D},
        {"Feature": sparse.csc_array(X), "Label_Distribution": D.T, "note": "text"},
        {"X": X, "Y": D, "logical_label": D > 0.3},
    ],
)
def test_matlab(variables):
    savemat("data.mat", variables, do_compression=True)
    check(read("data.mat"))


def test_matlab_with_a_split_and_rounded_rows():
    savemat(
        "data.mat",
        {
            "trainFeature": X[:2],
            "testFeature": X[2:],
            "trainDistribution": D[:2] * 1.02,
            "testDistribution": D[2:],
            "trainNum": 2,
        },
    )
    data = check(read("data.mat"))
    assert list(data.test_rows) == [False, False, True]
    assert codes(data).count("renormalised") == 1


def test_matlab_with_two_readings():
    savemat("data.mat", {"X": X, "labels": D, "targets": D[::-1]})
    with pytest.raises(InputError, match=r"'labels' or 'targets'.*`labels`"):
        read("data.mat")
    check(read("data.mat", labels="labels"))


def test_matlab_7_3():
    thin = sparse.csc_array(X)
    with h5py.File("data.mat", "w", userblock_size=512) as file:
        file["labels"] = D.T
        group = file.create_group("features")
        group.attrs["MATLAB_sparse"] = 3
        group.update({"data": thin.data, "ir": thin.indices.astype("u8"), "jc": thin.indptr.astype("u8")})
        texts = [file.create_dataset(f"#refs#/{n}", data=np.array([[ord(c)]], "u2")) for n, c in enumerate("aab")]
        for text in texts:
            text.attrs["MATLAB_class"] = np.bytes_("char")
        cells = file.create_dataset("group", data=[[text.ref for text in texts]], dtype=h5py.ref_dtype)
        cells.attrs["MATLAB_class"] = np.bytes_("cell")
    assert list(check(read("data.mat")).groups) == ["a", "a", "b"]


def test_npz_never_unpickles():
    np.savez("data.npz", X=X, D=D, background=[0.5, np.nan, 0.2], groups=["a", "a", "b"])
    assert list(check(read("data.npz")).groups) == ["a", "a", "b"]
    np.savez("data.npz", X=X.astype(object), D=D)
    with pytest.raises(InputError, match="pickled"):
        read("data.npz")


def test_arff():
    header = (
        "% about\n@RELATION r\n@ATTRIBUTE 'a b' real\n@attribute y numeric\n@attribute 101 numeric\n@attribute "
        "102 numeric\n@DATA\n"
    )
    data = check(
        ratings(
            save(header + "1.5,2000.25,1,3\n{0 -2.5, 2 4, 3 4}\n0.125, 7, 5, 1.25\n", "data.arff"), labels=[101, 102]
        )
    )
    assert data.feature_names == ("a b", "y")
    with pytest.raises(InputError, match="row 8, column 'y': the value is missing"):
        ratings(save(header + "1,?,1,3\n", "data.arff"), labels=[101, 102])


def test_arff_as_weka_allows_it():
    names = "".join(
        f"@attribute\t{name}\n" for name in ("id string", "x real % a comment", "y real", "joy real", "anger real")
    )
    rows = [
        "'a, \\'b\\' 5%'\t1.5\t2000.25\t1\t3 % the first",
        '"it\'s", -2.5, 0, \'4\', "4", {5}',
        "{0 c, 1 0.125, 2 7, 3 5, 4 1.25}, {2}",
    ]
    data = check(ratings(save(names + "@data\n" + "\n".join(rows), "data.arff")))
    assert list(data.ids) == ["a, 'b' 5%", "it's", "c"]


def test_small_files_that_unpack_to_too_much(monkeypatch):
    with zipfile.ZipFile("data.npz", "w") as archive, archive.open("X.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    savemat("thin.mat", {"X": sparse.csc_array((10**8, 50)), "D": D})
    with h5py.File("hollow.mat", "w") as file:
        file.create_dataset("X", (10**6, 10**6), "f8", chunks=True)
    for name in ("data.npz", "thin.mat", "hollow.mat"):
        with pytest.raises(InputError, match="the limit is 100,000,000"):
            read(name)
    monkeypatch.setattr(cdlearn.io.table, "MOST_BYTES", 10**5)
    with pytest.raises(InputError, match="unpacks to"):
        read(workbook(data=[["same text"] * 100] * 100))

"""Files as people save them must give the same result as a clean one, or a message that names the cause."""

import io
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import savemat

from cdlearn import InputError
from cdlearn.datasets import read
from cdlearn.datasets.readers import limits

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
    "title": "Study 4, autumn\n\nExported,2024\n" + CLEAN,
    "group names": ",body,body,mood,mood\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "letter case": CLEAN.replace("joy", " JOY ").replace("id", "ID"),
    "unnamed index": CLEAN.replace("id", ""),
    "index and id": "".join(f"{n},{line}\n" for n, line in zip(["", 0, 1, 2], CLEAN.splitlines(), strict=True)),
    "R's row names": CLEAN.replace("id,", ""),
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(form):
    data = check(ratings(save(FORMS[form])))
    assert data.feature_names == ("größe", "weight")
    np.testing.assert_allclose(data.background, [0.6, 0.2, 0.375])


def test_the_code_page_follows_the_names():
    check(
        ratings(
            save(CLEAN.replace("größe", "рост").replace("joy", "радость").encode("cp1251")), labels=["радость", "anger"]
        )
    )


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
    "two columns are named 'joy'": CLEAN.replace("weight", "joy"),
    "no column is named 'joy'. Did you mean 'joys'": CLEAN.replace("joy", "joys"),
    "'1,234' could be 1234 or 1.234. Choose with --decimal": "x;joy;anger\n1,234;1;2\n5;2;3\n",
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
        (("20,30,50", "10,10,80"), {"scale": (0, 100)}, "--kind percentages or --kind ratings"),
    ],
)
def test_bad_labels(rows, options, message):
    with pytest.raises(InputError, match=message):
        shares(*rows, **options)


def test_zero_intensities_are_all_background():
    data = shares("0,0,0", "0,5,0", "1,0,0", scale=(0, 5))
    assert (data.background[0], list(data.blank)) == (1, [True, False, False])
    assert "1 rows are all zero" in data.notes[-1]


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
    with pytest.raises(InputError, match=r"first, second, notes.*--sheet"):
        ratings(workbook(first=rows[:3], second=rows, notes=[["About"]]))
    check(ratings("data.xlsx", sheet="Second"))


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
    assert sum("renormalised" in note for note in data.notes) == 1


def test_matlab_with_two_readings():
    savemat("data.mat", {"X": X, "labels": D, "targets": D[::-1]})
    with pytest.raises(InputError, match=r"'labels' or 'targets'.*--labels"):
        read("data.mat")
    check(read("data.mat", labels="labels"))


def test_matlab_7_3():
    thin = sparse.csc_array(X)
    with h5py.File("data.mat", "w", userblock_size=512) as file:
        file["labels"] = D.T
        group = file.create_group("features")
        group.attrs["MATLAB_sparse"] = 3
        group.update({"data": thin.data, "ir": thin.indices.astype("u8"), "jc": thin.indptr.astype("u8")})
    check(read("data.mat"))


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


def test_small_files_that_unpack_to_too_much(monkeypatch):
    with zipfile.ZipFile("data.npz", "w") as archive, archive.open("X.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    savemat("thin.mat", {"X": sparse.csc_array((10**8, 50)), "D": D})
    with h5py.File("hollow.mat", "w") as file:
        file.create_dataset("X", (10**6, 10**6), "f8", chunks=True)
    for name in ("data.npz", "thin.mat", "hollow.mat"):
        with pytest.raises(InputError, match="the limit is 100,000,000"):
            read(name)
    monkeypatch.setattr(limits, "MOST_BYTES", 10**5)
    with pytest.raises(InputError, match="unpacks to"):
        read(workbook(data=[["same text"] * 100] * 100))

"""Texts and pictures, through tiny encoders with random weights. tests/manual/test_how_to_pages.py uses real ones."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from project import fitted, jobs
from said import codes
from tiny_encoders import SIZES, WORDS, encoded_items, picture_encoder, text_encoder, vectors

import cdlearn
from cdlearn import InputError, datasets
from cdlearn.features.embeddings import embed, hub
from cdlearn.features.embeddings.pictures import open_picture
from cdlearn.features.schema import RawColumn

transformers = pytest.importorskip("transformers")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Cut to the encoder")]
READ = ["--labels", "joy,anger", "--scale", 0, 5]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return text_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    return picture_encoder(tmp_path_factory.mktemp("vit"))


@pytest.fixture
def notes(tmp_path):
    """Joy counts the word good and anger the word bad. The picture is as red and as blue."""
    rng = np.random.default_rng(0)
    joy, anger = rng.integers(0, 4, (2, 80))
    texts = [" ".join(["good"] * a + ["bad"] * b + ["tea"] * (7 - a - b)) for a, b in zip(joy, anger, strict=True)]
    (tmp_path / "pictures").mkdir()
    for row in range(80):
        Image.new("RGB", (20, 20), (60 * joy[row], row % 20, 60 * anger[row])).save(tmp_path / f"pictures/{row}.png")
    table = pd.DataFrame({"note": texts, "photo": [f"pictures/{row}.png" for row in range(80)]})
    table = table.assign(joy=joy + 1, anger=anger + 1)
    table.to_csv(tmp_path / "notes.csv", index=False)
    return table


@given(st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=14).map(" ".join), min_size=1, max_size=20))
def test_a_text_gets_the_mean_of_its_own_tokens_whatever_its_batch(bert, texts):
    reader, model = transformers.AutoTokenizer.from_pretrained(bert), transformers.AutoModel.from_pretrained(bert)
    alone = [model(**reader(text, truncation=True, max_length=12, return_tensors="pt"))[0][0].mean(0) for text in texts]
    found = embed.embed(RawColumn("x", "text", bert), texts)
    np.testing.assert_allclose(found.X, torch.nn.functional.normalize(torch.stack(alone)).detach(), atol=1e-5)
    n_cut = sum(len(text.split()) > 10 for text in texts)
    assert [(note.code, len(note.rows)) for note in found.notes(np.arange(len(texts)))] == (
        [("texts-cut", n_cut)] if n_cut else []
    )


def test_other_architectures(tmp_path, notes):
    clip = transformers.CLIPConfig(
        text_config={"vocab_size": 16, **SIZES}, vision_config={"image_size": 16, "patch_size": 8, **SIZES}
    )
    t5 = transformers.T5Config(vocab_size=16, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    gpt = transformers.GPT2Config(vocab_size=16, n_embd=16, n_layer=1, n_head=2)
    resnet = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    for name, config in {"clip": clip, "t5": t5, "gpt": gpt}.items():
        assert vectors(text_encoder(tmp_path / name, config), ["good", "bad tea"]).shape == (2, 16)
    for name, config, width in (("clip", clip, 32), ("resnet", resnet, 8)):
        encoder = picture_encoder(tmp_path / name, config)
        assert vectors(encoder, [str(tmp_path / "pictures/0.png")], "image").shape == (1, width)


def test_the_cache_goes_by_content_and_by_the_encoders_files(tmp_path, vit, monkeypatch):
    monkeypatch.setenv("CDLEARN_CACHE", str(tmp_path / "cache"))
    seen = encoded_items(monkeypatch)
    encoder = text_encoder(tmp_path / "encoder")
    first = vectors(encoder, ["good", "bad", "good"])
    np.testing.assert_array_equal(vectors(encoder, ["bad", "tea"])[0], first[1])
    assert sorted(seen) == ["bad", "good", "tea"]
    assert not np.allclose(vectors(text_encoder(tmp_path / "encoder", seed=1), ["good"]), first[0])

    path, found = tmp_path / "same name.png", []
    for colour in ("red", "blue"):
        Image.new("RGB", (9, 9), colour).save(path)
        found.append(vectors(vit, [str(path)], "image"))
    assert not np.allclose(*found)


def test_pictures_come_out_as_a_person_sees_them(tmp_path):
    def seen(picture, name, **options):
        picture.save(tmp_path / name, **options)
        return np.asarray(open_picture(tmp_path / name)).astype(int)

    assert (seen(Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "clear.png") == 255).all()
    assert (seen(Image.new("LA", (4, 4), (0, 128)), "half.png") == 127).all()
    assert (seen(Image.new("P", (4, 4), 0), "clear.gif", transparency=0) == 255).all()
    assert (seen(Image.new("L", (4, 4), 90), "grey.png") == [90, 90, 90]).all()
    assert (seen(Image.new("I;16", (4, 4), 90 * 257), "deep.png") == [90, 90, 90]).all()
    assert np.abs(seen(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "print.jpg") - [255, 0, 0]).max() < 4
    upright = np.random.default_rng(0).integers(0, 255, (6, 4, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6  # the viewer is to turn it a quarter clockwise
    np.testing.assert_array_equal(seen(Image.fromarray(np.rot90(upright)), "turned.png", exif=exif), upright)


def test_unusable_items_are_named_with_their_row(cli, notes, bert, vit, tmp_path):
    notes.loc[3, "note"] = " "
    notes.to_csv("notes.csv", index=False)
    texts = ["inspect", "notes.csv", *READ, "--text", "note", "--encoder", bert]
    assert "row 5, column 'note': the cell is empty" in cli(*texts, fails=True)
    assert json.loads(cli(*texts, "--missing", "drop", "--json"))["rows"] == 79

    pictures = ["inspect", "notes.csv", *READ, "--image", "photo", "--encoder", vit]
    Path("pictures/9.png").write_bytes(Path("pictures/9.png").read_bytes()[:50])
    assert "row 11, column 'photo'" in cli(*pictures, fails=True)
    Path("pictures/7.png").write_text("%!PS-Adobe-3.0")
    assert "row 9, column 'photo': pictures/7.png is damaged, or is none of" in cli(*pictures, fails=True)
    Path("pictures/2.png").unlink()
    assert "row 4, column 'photo': the picture pictures/2.png does not exist. In all, 3 rows" in cli(
        *pictures, fails=True
    )
    assert "Left out 3 rows with gaps: 4, 9, 11" in cli(*pictures, "--missing", "drop")


def test_words_with_no_features_get_advice(cli, notes):
    assert "pictures in 'photo', name that column with --image" in cli("inspect", "notes.csv", *READ)
    notes.drop(columns="photo").drop_duplicates("note").to_csv("notes.csv", index=False)  # so it passes for an id
    assert "texts in 'note', name that column with --text" in cli("fit", "notes.csv", *READ, "--out", "m", fails=True)


@pytest.mark.parametrize(("separator", "suffix"), [(",", "csv"), (";", "csv"), ("\t", "tsv"), (None, "xlsx")])
def test_texts_stay_as_they_were_written(tmp_path, separator, suffix):
    texts = ["NA", "null", "007", "1,5", 'two\nlines, and a "quote"; too', "süß 🙂", "total"]
    table, path = pd.DataFrame({"Note": texts, "a": range(1, 8), "b": 2}), tmp_path / f"t.{suffix}"
    table.to_csv(path, sep=separator, index=False) if separator else table.to_excel(path, index=False)
    assert list(datasets.read(path, text="note", labels="a,b", encode=False).raw[:, 0]) == texts


def test_texts_with_raters_and_in_a_second_table():
    answers = pd.DataFrame({"word": list("xxyy"), "judge": list("ABAB"), "a": [1, 3, 2, 2], "b": [2, 2, 5, 5]})
    options = {"labels": "a,b", "scale": (1, 5), "id": "word", "rater": "judge", "encode": False}
    assert datasets.read(answers, text="word", **options).raw.tolist() == [["x"], ["y"]]
    meanings = pd.DataFrame({"word": ["y", "x"], "meaning": ["second", "first"]})
    assert datasets.read(answers, text="meaning", features=meanings, **options).raw.tolist() == [["first"], ["second"]]


@pytest.mark.parametrize("raw", [["--text", "note"], ["--image", "photo"], ["--text", "note", "--image", "photo"]])
def test_from_raw_items_to_ratings(cli, notes, bert, vit, raw):
    encoders = ",".join({"--text": bert, "--image": vit}[flag] for flag in raw[::2])
    notes[:60].assign(hour=np.arange(60) % 7).to_csv("rated.csv", index=False)
    notes[60:].assign(hour=3).drop(columns=["joy", "anger"]).to_csv("new.csv", index=False)
    cli("fit", "rated.csv", *READ, *raw, "--encoder", encoders, "--out", "m.cdl")
    assert "Warning" not in cli("predict", "m.cdl", "new.csv", "--units", "ratings", "--out", "out.csv")
    ratings = pd.read_csv("out.csv")[["joy", "anger"]].to_numpy()
    assert np.abs(ratings - notes[["joy", "anger"]][60:].to_numpy()).mean() < 0.25  # the mean is off by 1
    np.testing.assert_allclose(
        cdlearn.Model.load("m.cdl").predict(pd.read_csv("new.csv"))[["joy", "anger"]], ratings, atol=1e-4
    )


def test_a_model_keeps_to_its_encoder(cli, notes, tmp_path):
    encoder = text_encoder(tmp_path / "encoder")
    cli("fit", "notes.csv", *READ, "--text", "note", "--encoder", "encoder", "--out", "m.cdl", "--report", "r.html")
    Path("typed.csv").write_text("id,Words\n1,good\n")
    predict = ["predict", "m.cdl", "typed.csv", "--out", "out.csv"]
    assert "give --text" in cli(*predict, fails=True)
    Path("typed.csv").write_text("Words\ngood tea, very good\nbad cake\n")
    cli(*predict, "--text", "words")
    before = pd.read_csv("out.csv")
    assert list(before.iloc[:, 0]) == ["good tea, very good", "bad cake"]
    shutil.move(encoder, "moved")
    assert "Say where it is now with --encoder" in cli(*predict, "--text", "words", fails=True)
    cli(*predict, "--text", "words", "--encoder", "moved")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), before)
    text_encoder(encoder, seed=1)
    assert "differ from those of the encoder" in cli(*predict, "--text", "words", fails=True)


def test_a_model_fitted_in_python_takes_texts(notes, bert, tmp_path):
    data = datasets.read(notes, text="note", encoder=bert, labels="joy,anger", scale=(0, 5))
    cdlearn.fit(data, cdlearn.AnchoredCDL(n_steps=3), folds=0).save(tmp_path / "m.cdl")
    model, estimator = cdlearn.Model.load(tmp_path / "m.cdl"), cdlearn.load_model(tmp_path / "m.cdl")
    expected = estimator.predict_ratings(data.frames()[0])
    for given_as in (list(notes["note"]), notes["note"], notes, notes["note"].to_numpy()):
        ratings = model.predict(given_as)[["joy", "anger"]]
        np.testing.assert_allclose(ratings, expected[: len(ratings)], atol=1e-4)
    with pytest.raises(InputError, match="row 1, column 'note': the cell is empty"):
        model.predict(["good", None])
    with pytest.raises(ValueError, match="goes to a Model"):
        estimator.predict(notes)


def test_encoders_that_cannot_be_used(tmp_path, bert, vit, monkeypatch):
    with pytest.raises(InputError, match="cannot encode texts: it takes another kind"):
        vectors(vit, ["good"])
    with pytest.raises(InputError, match=r"not on this computer.*hf download some/model"):
        vectors("some/model", ["good"])
    with pytest.raises(InputError, match="neither a folder nor a name"):
        vectors("./no/such/folder", ["good"])

    folder = Path(shutil.copytree(bert, tmp_path / "encoder"))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(InputError, match="lacks 16 of its weights"):
        vectors(str(folder), ["good"])
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="needs code of its own"):
        vectors(str(folder), ["good"])
    assert not (tmp_path / "ran").exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="other formats can run code"):
        vectors(str(folder), ["good"])
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install \"\.\[encoders\]\""):
        vectors(bert, ["good"])


@pytest.mark.parametrize(("kind", "n_anchors"), [("text", 60), ("text", 10), ("image", 60)])
def test_fine_tuning_trains_the_encoder_and_learns_the_level(notes, bert, vit, tmp_path, monkeypatch, kind, n_anchors):
    monkeypatch.chdir(tmp_path)
    items, encoder = (notes["note"], bert) if kind == "text" else (notes["photo"], vit)
    data = datasets.from_ratings(np.empty((80, 0)), notes[["joy", "anger"]], (0, 5))
    background = np.where(np.arange(60) < n_anchors, data.background[:60], np.nan)
    model = cdlearn.FineTuned(
        encoder=encoder, kind=kind, scale=(0, 5), epochs=30, learning_rate=3e-3, batch_size=8, random_state=0
    )
    ratings = model.fit(list(items[:60]), data.D[:60], background).predict_ratings(items[60:])
    assert np.abs(ratings - notes[["joy", "anger"]][60:].to_numpy()).mean() < 0.5  # the mean is off by 1
    untouched = transformers.AutoModel.from_pretrained(encoder).state_dict()
    moved = [np.abs(model.weights_[f"encoder.network.{name}"] - old.numpy()).max() for name, old in untouched.items()]
    assert max(moved) > 0.01
    cdlearn.save_model(model, "m.cdl")
    np.testing.assert_allclose(cdlearn.load_model("m.cdl").predict_ratings(list(items[60:])), ratings, atol=1e-6)


def test_fine_tuning_from_the_command_line(cli, notes, bert):
    notes.assign(hour=np.arange(80) % 7).to_csv("notes.csv", index=False)
    fit = ["fit", "notes.csv", *READ, "--method", "finetuned", "--out", "m.cdl"]
    assert "exactly one column of texts" in cli(*fit, fails=True)
    cli(*fit, "--text", "note", "--encoder", bert, "--report", "r.html")
    cli("predict", "m.cdl", "notes.csv", "--units", "ratings", "--out", "out.csv")
    expected = cdlearn.load_model("m.cdl").predict_ratings(pd.read_csv("notes.csv"))
    np.testing.assert_allclose(pd.read_csv("out.csv")[["joy", "anger"]], expected, atol=1e-4)


@pytest.mark.workflow
def test_encoding_is_a_rule_that_follows_the_pictures(project, notes, vit, tmp_path):
    from mlflow.pyfunc import load_model

    for name in ("pictures", "notes.csv"):
        shutil.move(tmp_path / name, project.folder)
    entry = f"file: notes.csv\nimage: photo\nencoder: {vit}\nlabels: [joy, anger]\nscale: [0, 5]"
    (project.folder / "conf/dataset/first.yaml").write_text(entry)
    settings = ["datasets=[first]", "methods=[finetuned,anchored_10_chosen]", "protocol.name=fair", "seeds=1"]
    output = project.run(*settings)
    assert "Encoding first" in jobs(output)
    assert "10, chosen" in (project.results / "tables/information.csv").read_text()
    client, runs = project.runs()
    for method in ("finetuned", "anchored_10_chosen"):
        folder = client.download_artifacts(runs[f"first/{method}/0"].info.run_id, "model")
        predicted = load_model(folder).predict(pd.DataFrame({"photo": [str(project.folder / "pictures/0.png")]}))
        assert list(predicted) == ["joy", "anger", "background"]

    assert fitted(project.score(*settings)) == set()
    Image.new("RGB", (20, 20), "white").save(project.folder / "pictures/5.png")
    assert "Encoding first" in jobs(project.run(*settings, flags=["data/processed/tiny/first.npz"]))


def test_all_of_a_long_text_counts(bert):
    start = "very good tea , very good cake , very"
    table = pd.DataFrame({"note": [f"{start} {end}" for end in ("good " * 8, "bad " * 8)], "joy": [4, 1]})
    data = datasets.read(table, text="note", encoder=bert, labels="joy", scale=(0, 5), layers="last")
    assert "texts-cut" not in codes(data)
    pieces = vectors(bert, [start, "bad " * 8]).sum(axis=0)
    cut = vectors(bert, list(table["note"]))[1]
    assert data.X[1] @ pieces / np.linalg.norm(pieces) > data.X[1] @ cut
    assert np.abs(data.X[0] - data.X[1]).max() > 0.05


@pytest.mark.parametrize(
    ("words", "is_english"),
    [
        ("sunshine war friendship grief hope love holiday loneliness kitchen thunder", True),
        ("alegría miedo guerra amistad tristeza esperanza cariño soledad cocina trueno", False),
        ("Freude Angst Krieg Freundschaft Trauer Hoffnung Liebe Einsamkeit Küche Donner", False),
    ],
)
def test_the_encoder_suits_the_language(words, is_english):
    table = pd.DataFrame({"word": words.split(), "joy": np.linspace(1, 5, 10), "joy_sd": 1.0})
    options = {"text": "word", "labels": "joy", "scale": (0, 5), "encode": False}
    data = datasets.read(table, **options)
    assert ("multilingual" not in data.raw_columns[0].encoder) == is_english
    assert data.X.shape == (10, 0)
    assert datasets.read(table, encoder="mine", **options).raw_columns[0].encoder == "mine"


def test_no_kernel_is_asked_for(bert, monkeypatch):
    from cdlearn.features.embeddings.pretrained import Pretrained

    asked = []
    monkeypatch.setattr(transformers.PreTrainedModel, "set_use_kernels", lambda _, use, *a, **k: asked.append(use))
    Pretrained(hub.find_files(bert), "text").train().eval()
    assert not any(asked)

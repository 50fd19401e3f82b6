"""Inner layers, an encoder's own pooling, precision, the cache, and encoders or items that are odd."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from tiny_encoders import SIZES, encoded_items, picture_encoder, text_encoder, vectors
from torch.nn.functional import normalize

import cdlearn
from cdlearn import InputError, datasets
from cdlearn._utils import devices
from cdlearn.features.embeddings import hub, pictures
from cdlearn.features.embeddings.embed import embed
from cdlearn.features.embeddings.hub import find_files
from cdlearn.features.schema import new_column

transformers = pytest.importorskip("transformers")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Cut to the encoder")]
TEXTS = ["good tea", "very very bad cake , tea", "cake"]


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    config = transformers.BertConfig(vocab_size=16, initializer_range=0.3, **SIZES | {"num_hidden_layers": 6})
    return text_encoder(tmp_path_factory.mktemp("deep"), config)


@pytest.fixture
def rated():
    rng = np.random.default_rng(0)
    texts = list(dict.fromkeys(" ".join(rng.choice(["good", "bad", "tea", "cake"], 6)) for _ in range(80)))
    table = pd.DataFrame({"note": texts, "hour": rng.integers(0, 3, len(texts))})
    return table.assign(joy=table["note"].str.count("good"), anger=table["note"].str.count("bad"))


def features(encoder, texts, precision="float32"):
    return embed(new_column("x", "text", encoder, precision=precision), texts)


def states_of(encoder, text):
    reader, model = transformers.AutoTokenizer.from_pretrained(encoder), transformers.AutoModel.from_pretrained(encoder)
    return [
        layer[0].detach()
        for layer in model(**reader(text, return_tensors="pt"), output_hidden_states=True).hidden_states
    ]


def test_inner_layers_stand_before_the_last(deep):
    found = features(deep, TEXTS)
    for text, row in zip(TEXTS, found.X, strict=True):
        second, fourth, last = (normalize(states_of(deep, text)[layer].mean(0), dim=0) for layer in (2, 4, 6))
        np.testing.assert_allclose(row, torch.cat([second / 2**0.5, fourth / 2**0.5, last]), atol=1e-5)
    assert found.column.feature_names[31:33] == ["x[+31]", "x[0]"]


def with_pooling(encoder, folder, pooling, dense=None, prompt=None):
    shutil.copytree(encoder, folder)
    modules = {"": "Transformer", "1_Pooling": "Pooling"} | ({"2_Dense": "Dense"} if dense else {})
    listed = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in modules.items()]
    files = {"modules.json": listed, "1_Pooling/config.json": pooling}
    if dense:
        files["2_Dense/config.json"] = {"activation_function": "torch.nn.modules.activation.Tanh"}
    if prompt:
        files["config_sentence_transformers.json"] = {"prompts": {"query": prompt}, "default_prompt_name": "query"}
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    if dense:
        save_file(dense, folder / "2_Dense/model.safetensors")
    return str(folder)


DENSE = {"linear.weight": torch.linspace(-1, 1, 160).sin().reshape(10, 16), "linear.bias": torch.full((10,), 0.1)}


@pytest.mark.parametrize(
    ("pooling", "more", "expected"),
    [
        ({"pooling_mode_cls_token": True}, {}, lambda tokens: tokens[0]),
        ({"pooling_mode": "lasttoken"}, {}, lambda tokens: tokens[-1]),
        ({"pooling_mode": ["max", "mean"]}, {}, lambda tokens: torch.cat([tokens.amax(0), tokens.mean(0)])),
        (
            {"pooling_mode": "mean"},
            {"dense": DENSE},
            lambda tokens: (DENSE["linear.weight"] @ tokens.mean(0) + 0.1).tanh(),
        ),
        ({"pooling_mode": "mean"}, {"prompt": "null , "}, lambda tokens: tokens.mean(0)),
        ({"pooling_mode": "mean", "include_prompt": False}, {"prompt": "null , "}, lambda tokens: tokens[3:].mean(0)),
    ],
)
def test_an_encoder_gets_its_own_pooling(deep, tmp_path, pooling, more, expected):
    found = features(with_pooling(deep, tmp_path / "own", pooling, **more), TEXTS)
    authors = torch.stack([expected(states_of(deep, more.get("prompt", "") + text)[-1]) for text in TEXTS])
    np.testing.assert_allclose(found.X, np.hstack([normalize(authors), vectors(deep, TEXTS)]), atol=1e-5)


def test_a_pooling_that_is_not_known_is_refused(deep, tmp_path):
    with pytest.raises(InputError, match=r"pooling median is not supported.*layers=.last"):
        features(with_pooling(deep, tmp_path / "own", {"pooling_mode": "median"}), TEXTS)


def test_a_model_of_the_last_layer_takes_todays_features(deep, rated, tmp_path):
    options = {"text": "note", "encoder": deep, "labels": "joy,anger", "scale": (0, 6), "precision": "float32"}
    options["use"] = "hour"
    old, new = datasets.read(rated, layers="last", **options), datasets.read(rated, **options)
    assert (old.X.shape[1], new.X.shape[1]) == (17, 49)
    on_arrays = cdlearn.SABFGS().fit(old.X, old.D)
    with pytest.raises(ValueError, match="49 features"):
        on_arrays.predict(new.X)
    cdlearn.fit(old, "ridge", folds=0).save(tmp_path / "m.cdl")
    model = cdlearn.Model.load(tmp_path / "m.cdl")
    for given in (new.frames()[0], rated):
        np.testing.assert_allclose(model.predict(given)["joy"], model.predict(old.X)["joy"][: len(given)], atol=1e-5)


def test_bfloat16_is_used_where_the_device_has_it_and_moves_ratings_little(deep, rated, monkeypatch):
    options = {"text": "note", "encoder": deep, "labels": "joy,anger", "scale": (0, 6)}
    monkeypatch.setattr(devices, "processor_has_bfloat16", lambda: False)
    models = [cdlearn.fit(datasets.read(rated, **options, **more), folds=0) for more in ({}, {"precision": "float32"})]
    before = [model.predict(rated, "ratings")[["joy", "anger"]] for model in models]
    monkeypatch.setattr(devices, "processor_has_bfloat16", lambda: True)
    after = [model.predict(rated, "ratings")[["joy", "anger"]] for model in models]
    assert 0 < (after[0] - before[0]).abs().mean(axis=None) < 0.06
    pd.testing.assert_frame_equal(after[1], before[1])


def test_a_built_in_set_has_the_same_features_on_any_processor(deep, real, monkeypatch):
    monkeypatch.setattr(devices, "processor_has_bfloat16", lambda: False)
    expected = real("cs_norms", encoder=deep).X
    monkeypatch.setattr(devices, "processor_has_bfloat16", lambda: True)
    np.testing.assert_array_equal(real("cs_norms", encoder=deep).X, expected)
    assert not np.array_equal(real("cs_norms", encoder=deep, precision="auto").X, expected)


@pytest.mark.parametrize("damage", ["cut", "flipped", "garbage"])
def test_a_damaged_cache_changes_no_vector(deep, rated, tmp_path, monkeypatch, damage):
    monkeypatch.setenv("CDLEARN_CACHE", str(tmp_path))
    texts = list(rated["note"])
    expected = vectors(deep, texts)
    (path,) = tmp_path.iterdir()
    content = path.read_bytes()
    place = content.index(expected[0].astype("<f4").tobytes()) + 3
    flipped = content[:place] + bytes([content[place] ^ 0x40]) + content[place + 1 :]
    path.write_bytes({"cut": content[:-1000], "flipped": flipped, "garbage": b"damaged " * 100}[damage])
    np.testing.assert_allclose(vectors(deep, texts), expected, atol=1e-5)
    vectors(deep, texts)
    seen = encoded_items(monkeypatch)
    vectors(deep, texts)
    assert seen == []  # it has healed


def test_deleting_the_cache_during_a_run_is_harmless(deep, tmp_path, monkeypatch):
    from cdlearn.features.embeddings.embed import VectorCache

    expected, add = vectors(deep, TEXTS), VectorCache.add
    monkeypatch.setenv("CDLEARN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(VectorCache, "add", lambda *given: (add(*given), shutil.rmtree(tmp_path / "cache")))
    np.testing.assert_allclose(vectors(deep, TEXTS), expected, atol=1e-5)


def test_a_config_cannot_choose_the_attention(deep, tmp_path):
    folder = Path(shutil.copytree(deep, tmp_path / "encoder"))
    config = json.loads((folder / "config.json").read_text())
    named = dict.fromkeys(["attn_implementation", "_attn_implementation_internal"], "someone/kernel")
    (folder / "config.json").write_text(json.dumps(config | named))
    np.testing.assert_allclose(vectors(str(folder), TEXTS), vectors(deep, TEXTS), atol=1e-5)


def test_odd_text_encoders(tmp_path):
    roberta = transformers.RobertaConfig(vocab_size=16, max_position_embeddings=12, **SIZES)
    xlnet = transformers.XLNetConfig(vocab_size=16, d_model=16, n_layer=1, n_head=2, d_inner=16)
    t5 = transformers.T5Config(vocab_size=16, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    for name, config in {"roberta": roberta, "xlnet": xlnet, "t5": t5}.items():
        encoder = text_encoder(tmp_path / name, config)
        if name == "t5":
            transformers.T5EncoderModel(config).save_pretrained(encoder)
        assert features(encoder, ["good " * 40, "tea"]).X.shape == (2, 48)


def test_a_masked_autoencoder_hides_nothing(tmp_path, monkeypatch):
    encoder = picture_encoder(tmp_path / "mae", transformers.ViTMAEConfig(image_size=16, patch_size=4, **SIZES))
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (16, 16, 3), dtype=np.uint8)).save(tmp_path / "a.png")
    found = []
    for cache in ("first", "second"):
        monkeypatch.setenv("CDLEARN_CACHE", str(tmp_path / cache))
        found.append(vectors(encoder, [str(tmp_path / "a.png")], "image"))
    np.testing.assert_allclose(*found, atol=1e-5)


def test_huge_and_odd_items(deep, tmp_path, monkeypatch):
    found = features(deep, ["good " * 2_000_000, "good " * 600])
    np.testing.assert_allclose(*found.X, atol=1e-6)
    assert all(remarks.is_cut for remarks in found.remarks)

    Image.new("RGB", (8000, 2)).save(tmp_path / "strip.png")
    assert pictures.open_picture(tmp_path / "strip.png").size == (64, 2)
    (tmp_path / "phone.jpg").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    with pytest.raises(InputError, match="HEIC; save it as a JPEG"):
        pictures.open_picture(tmp_path / "phone.jpg")
    Image.new("I;16", (16, 16), 4000).save(tmp_path / "scan.png")
    scan = embed(new_column("x", "image", picture_encoder(tmp_path / "vit")), [str(tmp_path / "scan.png")])
    assert [(note.code, note.rows) for note in scan.notes(np.array([7]))] == [("dark-pictures", (7,))]

    monkeypatch.setattr(pictures, "_MOST_PIXELS", 2_000_000)
    for name in ("large.jpg", "large.png"):
        Image.new("L", (2048, 2048)).save(tmp_path / name)
    assert pictures.open_picture(tmp_path / "large.jpg").size == (512, 512)
    with pytest.raises(InputError, match="which is the limit"):
        pictures.open_picture(tmp_path / "large.png")


def test_unknown_characters_are_named(cli, deep, rated):
    rated.to_csv("rated.csv", index=False)
    flags = ["--labels", "joy,anger", "--scale", 0, 6, "--text", "note", "--encoder", deep, "--ignore", "hour"]
    cli("fit", "rated.csv", *flags, "--folds", 0, "--keep-names", "--out", "m.cdl")
    # Nobody has rated these, and each is long enough to pass for a footnote.
    new = [rated.at[0, "note"], "😀 😀 😀 😀 😀", rated.at[1, "note"]]
    pd.DataFrame({"note": new, "joy": None, "anger": None}).to_csv("new.csv", index=False)
    said = cli("predict", "m.cdl", "new.csv", "--diagnostics", "--out", "out.csv")
    assert "does not know the characters of 1 text of 3" in said and "apart: row 3." in said
    assert "unlike those in training" in said and "check row 3." in said
    found = pd.read_csv("out.csv")
    assert list(found["unusual"]) == [False, True, False]
    assert list(found["nearest"][::2]) == new[::2]


def test_one_text_with_a_row_for_each_answer_is_one_item(deep, rated):
    rng = np.random.default_rng(0)
    answers = pd.concat([rated.assign(joy=rng.uniform(1, 5, len(rated)))] * 3, ignore_index=True)
    answers["hour"] = rng.uniform(0, 9, len(answers))
    model = cdlearn.fit(datasets.read(answers, text="note", encoder=deep, labels="joy,anger", scale=(0, 6)), "ridge")
    assert model.validation.predictions.groupby(answers["note"])["fold"].nunique().max() == 1


def test_a_regressor_of_raw_texts(deep, rated):
    from sklearn.model_selection import cross_val_predict

    regressor = cdlearn.RatingRegressor((0, 6), encoder=deep, n_steps=5)
    for texts in (list(rated["note"]), rated[["note"]]):
        assert rated["joy"].corr(pd.Series(cross_val_predict(regressor, texts, rated["joy"], cv=3))) > 0.7
    with pytest.raises(InputError, match="Row 1: there is no text"):
        regressor.fit(["good", None], [1, 2])


def test_real_gibberish_is_unusual_and_real_words_are_not(downloaded):
    encoder = "sentence-transformers/all-MiniLM-L6-v2"
    downloaded(encoder)
    rng = np.random.default_rng(0)
    folder = find_files(encoder).folder
    vocabulary = transformers.AutoTokenizer.from_pretrained(folder).convert_ids_to_tokens(list(range(2000, 6000)))
    words = list(rng.permutation([word for word in vocabulary if word.isalpha()])[:500])
    table = pd.DataFrame({"word": words[:300], "size": rng.uniform(1, 5, 300)})
    model = cdlearn.fit(
        datasets.read(table, text="word", encoder=encoder, labels="size", scale=(1, 5)), "ridge", folds=0
    )
    gibberish = ["".join(rng.choice(list("bcdfghjklqwxz"), 8)) for _ in range(40)]
    unusual = model.predict_with_notes([*words[300:], *gibberish], diagnostics=True).table["unusual"]
    assert unusual[:200].mean() <= 0.03 and unusual[200:].mean() >= 0.9


def test_pooling_files_are_fetched_again_after_a_failure(deep, tmp_path, monkeypatch):
    import huggingface_hub

    whole = Path(with_pooling(deep, tmp_path / "whole", {"pooling_mode": "mean"}))
    folder = shutil.copytree(whole, tmp_path / "snapshot", ignore=shutil.ignore_patterns("1_Pooling"))
    attempts = []

    def download(*arguments, **keywords):
        attempts.append(keywords)
        if len(attempts) == 1:
            raise ConnectionError
        shutil.copytree(whole, folder, dirs_exist_ok=True)

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: "modules.json")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    for _ in range(3):
        hub._fetch_pooling_files("some/encoder", folder)
    assert len(attempts) == 2 and (folder / "1_Pooling/config.json").exists()


@pytest.mark.parametrize("with_text", [True, False])
def test_a_columns_unit_changes_nothing(deep, rated, with_text):
    hour, wind = np.random.default_rng(0).uniform(size=(2, len(rated)))
    table = rated.assign(hour=hour, wind=wind, joy=rated["joy"] / 2 + 3 * hour)
    options = {"use": "hour,wind", "labels": "joy,anger", "scale": (0, 6)}
    options |= {"text": "note", "encoder": deep} if with_text else {}
    first, *others = (
        cdlearn.fit(datasets.read(table.assign(hour=hour * unit), **options), folds=1).validation.predictions["joy"]
        for unit in (1, 1e-4, 3600)
    )
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-4)


@pytest.fixture(scope="module")
def causal(tmp_path_factory):
    config = transformers.LlamaConfig(
        vocab_size=16, max_position_embeddings=32, initializer_range=0.3, **SIZES | {"num_hidden_layers": 6}
    )
    folder = text_encoder(tmp_path_factory.mktemp("c++"), config)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


def test_a_language_model_is_read_at_the_last_token_of_its_prompt(causal):
    embedded = embed(
        new_column("x", "text", causal, precision="float32"), [*TEXTS, "tea " * 40 + "bad"], "cpu", ["good", "{}"]
    )
    network = transformers.AutoModelForCausalLM.from_pretrained(causal)
    tokenizer = transformers.AutoTokenizer.from_pretrained(causal)
    for text, vector in zip(TEXTS, embedded.X, strict=False):
        tokens = tokenizer(f'As to good, {{}}, this text: "{text}" is in one word: "', return_tensors="pt")["input_ids"]
        with torch.no_grad():
            state = network(tokens, output_hidden_states=True).hidden_states[-1][:, -1]
        np.testing.assert_allclose(vector, normalize(state)[0], atol=1e-5)
    assert not any(remarks.is_cut for remarks in embedded.remarks)
    # A model that was saved with the mean of such an encoder's tokens keeps that.
    assert embed(embedded.column._replace(prompt=""), TEXTS).X.shape == (3, 3 * 16)


def test_two_encoders_serve_one_text_and_are_found_again(deep, causal, rated, cli, tmp_path):
    shutil.copytree(causal, "lm")
    rated.to_csv("rated.csv", index=False)
    options = {"labels": "joy,anger", "scale": (0, 6), "text": "note"}
    both, *each = (datasets.read(rated, encoder=name, **options) for name in (f"{deep}+lm", deep, "lm"))
    np.testing.assert_array_equal(both.X, np.hstack([one.X for one in each]))
    model = cdlearn.fit(both, cdlearn.AnchoredCDL(n_steps=3), folds=0)
    model.save("m.cdl")
    assert str(tmp_path).encode() not in Path("m.cdl").read_bytes() and "last token" in str(model)
    Path("lm").rename("moved")
    assert "Say where it is now" in cli("predict", "m.cdl", "rated.csv", "--out", "p.csv", fails=True)
    assert "names as many" in cli("predict", "m.cdl", "rated.csv", "--out", "p.csv", "--encoder", "moved", fails=True)
    cli("predict", "m.cdl", "rated.csv", "--out", "p.csv", "--encoder", "+moved")
    np.testing.assert_allclose(
        pd.read_csv("p.csv")["joy"], model.estimator.predict_ratings(both.frames()[0])[:, 0], atol=1e-4
    )
    with pytest.raises(InputError, match="trains one encoder"):
        cdlearn.fit(both, "finetuned")
    with pytest.raises(InputError, match="twice"):
        datasets.read(rated, encoder=f"{deep}+{deep}", **options)


def test_fit_says_whether_an_estimate_and_the_text_add_to_each_other(deep, rated):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=len(rated))

    def checked(joy, estimate):
        table = rated.assign(joy=joy, estimate=estimate)
        data = datasets.read(table, labels="joy", scale=(-9, 15), text="note", use="estimate", encoder=deep)
        model = cdlearn.fit(data, folds=3)
        return model.validation.scores.iloc[0], " ".join(model.describe()["findings"])

    scores, said = checked(rated["joy"] + hidden, hidden)
    assert "better than either part" in said and scores["rmse"] < 0.8 * scores["encoder_alone_rmse"]
    scores, said = checked(hidden + rng.normal(0, 0.3, len(rated)), hidden)
    assert "adds nothing to a straight line through estimate" in said
    assert scores["rmse"] < 1.1 * scores["columns_alone_rmse"] < 0.4

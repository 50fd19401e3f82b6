"""Encoders with random weights, which load at once."""

import json
from pathlib import Path

import pytest
import torch

from cdlearn.features.embeddings import embed
from cdlearn.features.schema import RawColumn

WORDS = ["good", "bad", "tea", "cake", "very", "na", "null", ","]
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}


def text_encoder(folder, config=None, seed=0):
    transformers = pytest.importorskip("transformers")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    transformers.BertTokenizer({token: place for place, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(seed)
    config = config or transformers.BertConfig(vocab_size=16, max_position_embeddings=12, **SIZES)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


def picture_encoder(folder, config=None):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = config or transformers.ViTConfig(image_size=16, patch_size=8, **SIZES)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    reader = {"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}
    Path(folder, "preprocessor_config.json").write_text(json.dumps(reader))
    return str(folder)


def encoded_items(monkeypatch):
    """A list that every item is added to as it reaches an encoder."""
    from cdlearn.features.embeddings.pretrained import FrozenEncoder

    seen, entries = [], FrozenEncoder.entries
    monkeypatch.setattr(FrozenEncoder, "entries", lambda self, items: seen.extend(items) or entries(self, items))
    return seen


def vectors(encoder, items, kind="text"):
    return embed.embed(RawColumn("x", kind, encoder), items).X

"""A pretrained network that turns texts or pictures into vectors.

Import this late: transformers is optional.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from cdlearn.errors import InputError
from cdlearn.features.embeddings.hub import EncoderFiles
from cdlearn.features.embeddings.pictures import open_picture
from cdlearn.features.raw_columns import NOUNS

_UNUSED = re.compile("pooler|decoder|mask_token")
_MOST_TOKENS = 512
_TOKENS_AT_ONCE = 2048
_PICTURES_AT_ONCE = 8
_MOST_PADDING = 64  # tokens. Beyond it, another pass is cheaper


class Pretrained(nn.Module):
    """A text's vector is the mean of its tokens.

    A picture's is its first token and the mean of the others.
    """

    def __init__(self, files: EncoderFiles, kind: str) -> None:
        super().__init__()
        self.kind = kind
        safely: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
        with _loading(files.name, kind), torch.random.fork_rng(devices=[]):
            model, report = transformers.AutoModel.from_pretrained(
                files.folder,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
                **safely,
            )
            if lacking := [name for name in report["missing_keys"] if not _UNUSED.search(name)]:
                raise ValueError(
                    f"its file lacks {len(lacking)} of its weights, which would be random"
                )
            if model.config.is_encoder_decoder:
                model = model.get_encoder()
            # A model such as CLIP has one network for texts and another for pictures.
            self.network = getattr(model, "text_model" if kind == "text" else "vision_model", model)
            if (self.network.main_input_name == "input_ids") != (kind == "text"):
                raise ValueError("it takes another kind of input")
            reader: Any = (
                transformers.AutoTokenizer if kind == "text" else transformers.AutoImageProcessor
            )
            self.reader = reader.from_pretrained(files.folder, **safely)
            if kind == "text" and len(self.reader) <= len(self.reader.all_special_ids):
                raise ValueError("its tokenizer's files are missing")

    @property
    def most_tokens(self) -> int:
        """The length to which texts are cut."""
        positions = getattr(self.network.config, "max_position_embeddings", _MOST_TOKENS)
        return min(self.reader.model_max_length, positions, _MOST_TOKENS)

    def are_cut(self, items: Sequence[str]) -> list[bool]:
        """Tell for each item whether it is a text that is too long."""
        if self.kind != "text":
            return [False] * len(items)
        return [
            len(tokens) > self.most_tokens for tokens in self._tokens(items, self.most_tokens + 1)
        ]

    def forward(self, items: Sequence[str]) -> Tensor:
        """Return a vector for each text, or for each picture's path."""
        if self.kind == "text":
            return self._of_texts(items)
        starts = range(0, len(items), _PICTURES_AT_ONCE)
        return torch.cat(
            [self._of_pictures(items[start : start + _PICTURES_AT_ONCE]) for start in starts]
        )

    @property
    def _device(self) -> torch.device:
        return next(self.parameters()).device

    def _tokens(self, texts: Sequence[str], most: int) -> list[list[int]]:
        return self.reader(list(texts), truncation=True, max_length=most)["input_ids"]

    def _of_texts(self, texts: Sequence[str]) -> Tensor:
        tokens = self._tokens(texts, self.most_tokens)
        order = []
        vectors = []
        for batch in _of_like_length(list(map(len, tokens))):
            rows = [torch.tensor(tokens[row], device=self._device) for row in batch]
            ids = nn.utils.rnn.pad_sequence(
                rows, batch_first=True, padding_value=self.reader.pad_token_id or 0
            )
            mask = nn.utils.rnn.pad_sequence(list(map(torch.ones_like, rows)), batch_first=True)
            states = self.network(input_ids=ids, attention_mask=mask).last_hidden_state
            vectors.append((states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True))
            order += batch
        return torch.cat(vectors)[torch.tensor(order).argsort()]

    def _of_pictures(self, paths: Sequence[str]) -> Tensor:
        pixels = self.reader(images=list(map(open_picture, paths)), return_tensors="pt")[
            "pixel_values"
        ]
        states = self.network(pixel_values=pixels.to(self._device)).last_hidden_state
        if states.ndim == 4:  # a convolutional network has maps in place of tokens
            return states.mean(dim=(2, 3))
        return torch.cat([states[:, 0], states[:, 1:].mean(dim=1)], dim=1)


def _of_like_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Batches of places. Padding to the longest text of a mixed batch would double the work."""
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        padding = sum(lengths[place] - lengths[other] for other in batch)
        if batch and (
            padding > _MOST_PADDING or lengths[place] * (len(batch) + 1) > _TOKENS_AT_ONCE
        ):
            yield batch
            batch = []
        batch.append(place)
    yield batch


@contextmanager
def _loading(name: str, kind: str) -> Iterator[None]:
    """Load without transformers' bar and its report on unused heads, and turn any failure into a
    message.
    """
    logging = transformers.utils.logging
    level = logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # each architecture fails in its own way
        cause = " ".join(str(error).split()).split(". ")[0].rstrip(".")
        if "trust_remote_code" in str(error):
            cause = "it needs code of its own, which cdlearn never runs"
        raise InputError(f"{name} cannot encode {NOUNS[kind]}s: {cause}.") from error
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()

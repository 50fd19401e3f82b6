"""A pretrained encoder as a PyTorch module, and its features where it is not trained."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from cdlearn.errors import InputError
from cdlearn.features.embeddings.embed import CachedVector, Remarks
from cdlearn.features.embeddings.hub import EncoderFiles
from cdlearn.features.embeddings.pictures import is_dark, open_picture
from cdlearn.features.schema import NOUNS

# A pretrained network that turns texts or pictures into vectors.
#
# Import this late: transformers is optional.

# From the states of some layers, each (texts, tokens, width), and the marks of the real tokens.
PoolingFunction = Callable[[Sequence[Tensor], Tensor], Tensor]

_UNUSED = re.compile("pooler|decoder|mask_token")
_SAFELY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_MOST_TOKENS = 512
_MOST_CHARACTERS = 100 * _MOST_TOKENS  # a tokenizer would work through all of a longer text
_UNREADABLE = 1 / 3  # the share of unknown tokens from which a text counts as such


class _BatchSizes(NamedTuple):
    tokens: int
    padding: int  # tokens. Beyond it, another pass is cheaper
    pictures: int


_BATCH_SIZES = {"cpu": _BatchSizes(2048, 64, 8), "cuda": _BatchSizes(16_384, 4096, 64)}


class Pretrained(nn.Module):
    """A text's vector is the mean of its tokens.

    A picture's is its first token and the mean of the others.
    """

    def __init__(self, files: EncoderFiles, kind: str, precision: str = "float32") -> None:
        super().__init__()
        self.kind = kind
        with _quietly(), failing_clearly(files.name, kind), torch.random.fork_rng(devices=[]):
            model = _load_network(files.folder, precision)
            # A model such as CLIP has one network for texts and another for pictures.
            self.network = getattr(model, "text_model" if kind == "text" else "vision_model", model)
            if (self.network.main_input_name == "input_ids") != (kind == "text"):
                raise ValueError("it takes another kind of input")
            reader: Any = (
                transformers.AutoTokenizer if kind == "text" else transformers.AutoImageProcessor
            )
            self.reader = reader.from_pretrained(files.folder, **_SAFELY)
            if kind == "text" and len(self.reader) <= len(self.reader.all_special_ids):
                raise ValueError("its tokenizer's files are missing")

    @property
    def most_tokens(self) -> int:
        """The length to which texts are cut."""
        positions = getattr(self.network.config, "max_position_embeddings", 0)
        if positions <= 0:  # XLNet says -1 for no limit
            positions = _MOST_TOKENS
        # RoBERTa and its kin count positions from after that of the padding.
        padding = getattr(getattr(self.network, "embeddings", None), "padding_idx", None)
        if padding is not None:
            positions -= padding + 1
        return min(self.reader.model_max_length, positions, _MOST_TOKENS)

    def remarks(self, items: Sequence[str]) -> list[Remarks]:
        """Tell for each item how much of it the network gets to see."""
        if self.kind != "text":
            return [Remarks(is_dark=is_dark(path)) for path in items]
        n_special = self.reader.num_special_tokens_to_add()
        # Some tokenizers end a text with the same token that stands for an unknown one.
        unknown = self.reader.unk_token_id if self.reader.unk_token != self.reader.eos_token else -1
        return [
            Remarks(
                is_cut=len(tokens) > self.most_tokens or len(text) > _MOST_CHARACTERS,
                is_unreadable=tokens.count(unknown) >= _UNREADABLE * (len(tokens) - n_special),
            )
            for text, tokens in zip(items, self._tokens(items, self.most_tokens + 1), strict=True)
        ]

    def n_tokens_of_prompt(self, prompt: str) -> int:
        """Return how many of a text's first tokens come from this prompt, or stand before it."""
        (tokens,) = self._tokens([prompt], self.most_tokens)
        return len(tokens) - (tokens[-1] in self.reader.all_special_ids)

    def forward(self, items: Sequence[str]) -> Tensor:
        """Return a vector for each text, or for each picture's path."""
        if self.kind == "text":
            return self.pooled(items, lambda layers, mask: token_mean(layers[-1], mask))
        size = _BATCH_SIZES[self.network.device.type].pictures
        starts = range(0, len(items), size)
        return torch.cat([self._of_pictures(items[start : start + size]) for start in starts])

    def pooled(
        self, texts: Sequence[str], pool: PoolingFunction, all_layers: bool = False
    ) -> Tensor:
        """Return what `pool` makes of each text. It gets the last layer alone, or all of them."""
        device = self.network.device
        tokens = self._tokens(texts, self.most_tokens)
        order = []
        vectors = []
        for batch in _of_like_length(list(map(len, tokens)), _BATCH_SIZES[device.type]):
            rows = [torch.tensor(tokens[row], dtype=torch.long) for row in batch]
            ids = nn.utils.rnn.pad_sequence(
                rows, batch_first=True, padding_value=self.reader.pad_token_id or 0
            ).to(device)
            ones = list(map(torch.ones_like, rows))
            mask = nn.utils.rnn.pad_sequence(ones, batch_first=True).to(device)
            output = self.network(
                input_ids=ids, attention_mask=mask, output_hidden_states=all_layers
            )
            earlier = output.hidden_states[:-1] if all_layers else ()
            vectors.append(pool([*earlier, output.last_hidden_state], mask))
            order += batch
        return torch.cat(vectors)[torch.tensor(order).argsort()]

    def _tokens(self, texts: Sequence[str], most: int) -> list[list[int]]:
        starts = [text[:_MOST_CHARACTERS] for text in texts]
        return self.reader(starts, truncation=True, max_length=most)["input_ids"]

    def _of_pictures(self, paths: Sequence[str]) -> Tensor:
        inputs = self.reader(images=list(map(open_picture, paths)), return_tensors="pt")
        if "spatial_shapes" in inputs:
            raise ValueError(
                "it gives each picture its own number of patches, which is not supported"
            )
        pixels = inputs["pixel_values"].to(self.network.device, self.network.dtype)
        states = self.network(pixel_values=pixels).last_hidden_state.float()
        if states.ndim == 4:  # a convolutional network has maps in place of tokens
            return states.mean(dim=(2, 3))
        return torch.cat([states[:, 0], states[:, 1:].mean(dim=1)], dim=1)


def token_mean(states: Tensor, weights: Tensor) -> Tensor:
    """Return each text's weighted mean over its tokens, in 32 bits."""
    return (states.float() * weights[..., None]).sum(dim=1) / weights.sum(dim=1, keepdim=True)


def _load_network(folder: Path, precision: str) -> Any:
    """Load the part of a model that encodes."""
    config = transformers.AutoConfig.from_pretrained(folder, **_SAFELY)
    if hasattr(config, "mask_ratio"):  # a masked autoencoder would hide patches at random
        config.mask_ratio = 0.0

    def load(attention: str) -> Any:
        # Kernels on the Hub would be downloaded and run: those that a config names for attention
        # and experts, and on a GPU those for the layers.
        return transformers.AutoModel.from_pretrained(
            folder,
            config=config,
            attn_implementation=attention,
            experts_implementation="eager",
            use_kernels=False,
            use_safetensors=True,
            dtype=getattr(torch, precision),
            output_loading_info=True,
            **_SAFELY,
        )

    try:
        model, report = load("sdpa")
    except ValueError:  # not every architecture has PyTorch's fused attention
        model, report = load("eager")
    if lacking := [name for name in report["missing_keys"] if not _UNUSED.search(name)]:
        raise ValueError(f"its file lacks {len(lacking)} of its weights, which would be random")
    # An encoder of T5 that was saved by itself no longer says that it had a decoder.
    has_decoder = model.config.is_encoder_decoder or hasattr(model, "decoder")
    return model.get_encoder() if has_decoder else model


def _of_like_length(lengths: Sequence[int], most: _BatchSizes) -> Iterator[list[int]]:
    """Batches of places. Padding to the longest text of a mixed batch would double the work."""
    batch: list[int] = []
    n_tokens = 0
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        padding = lengths[place] * len(batch) - n_tokens
        if batch and (padding > most.padding or lengths[place] * (len(batch) + 1) > most.tokens):
            yield batch
            batch = []
            n_tokens = 0
        batch.append(place)
        n_tokens += lengths[place]
    yield batch


@contextmanager
def failing_clearly(name: str, kind: str) -> Iterator[None]:
    """Turn any failure of an encoder into a message."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each architecture fails in its own way
        cause = " ".join(str(error).split()).split(". ")[0].rstrip(".")
        if "trust_remote_code" in str(error):
            cause = "it needs code of its own, which cdlearn never runs"
        raise InputError(f"{name} cannot encode {NOUNS[kind]}s: {cause}.") from error


@contextmanager
def _quietly() -> Iterator[None]:
    """Load without transformers' bar and its report on unused heads."""
    logging = transformers.utils.logging
    level = logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()


# The features that a pretrained network gives, without being trained any further.
#
# Import this late: transformers is optional.


class FrozenEncoder:
    """Makes the vectors of texts or pictures.

    Every vector ends in the last layer's, as `Pretrained` defines it. With inner layers, a text's
    has a part before that. It is the vector that the encoder's authors define, if that is more than
    the mean of the tokens. Otherwise it comes from the layers at a third and at two thirds of the
    depth, which keep much that the last layer was trained to discard.

    A causal language model gets each text inside a prompt, and is read in its last layer at the
    last token, which alone has seen all the others.
    """

    def __init__(
        self, files: EncoderFiles, kind: str, layers: str, precision: str, device: str, prompt: str
    ) -> None:
        self._name = files.name
        self._prompt = prompt
        self._pooling = files.pooling
        self._has_added_part = layers == "inner"
        self._encoder = Pretrained(files, kind, precision).to(device).eval()
        dense_layers = files.pooling.dense_layers if files.pooling else ()
        with failing_clearly(files.name, kind):
            self._dense_layers = [
                (load_file(layer.weights, device), getattr(nn, layer.activation)())
                for layer in dense_layers
            ]

    @torch.inference_mode()
    def entries(self, items: Sequence[str]) -> list[CachedVector]:
        """Encode some texts, or some pictures by their paths."""
        if self._prompt:
            before, _, after = self._prompt.rpartition("{}")
            items = [before + text + after for text in items]
        with failing_clearly(self._name, self._encoder.kind):
            added, last = self._parts(items)
        parts = [part.cpu().numpy() for part in (added, last)]
        vectors = np.hstack([part / np.linalg.norm(part, axis=1, keepdims=True) for part in parts])
        if not np.isfinite(vectors).all():
            raise InputError(f"{self._name} gave NaN or infinity for some items.")
        return [
            CachedVector(vector, added.shape[1], remarks)
            for vector, remarks in zip(vectors, self._encoder.remarks(items), strict=True)
        ]

    def _parts(self, items: Sequence[str]) -> tuple[Tensor, Tensor]:
        if self._prompt:
            last = self._encoder.pooled(
                items, lambda layers, mask: _pooled(layers[-1].float(), mask, "lasttoken")
            )
            return last[:, :0], last
        if not self._has_added_part:
            last = self._encoder(items)
            return last[:, :0], last
        if self._pooling:
            prompted = [self._pooling.prompt + text for text in items]
            return self._encoder.pooled(prompted, self._authors_vector), self._encoder(items)
        means = self._encoder.pooled(items, _inner_and_last, all_layers=True)
        return normalize(means[:, :-1], dim=2).flatten(start_dim=1), means[:, -1]

    def _authors_vector(self, layers: Sequence[Tensor], mask: Tensor) -> Tensor:
        assert self._pooling
        if self._pooling.prompt and not self._pooling.pools_prompt:
            mask = mask.clone()
            mask[:, : self._encoder.n_tokens_of_prompt(self._pooling.prompt)] = 0
        states = layers[-1].float()
        vectors = torch.cat([_pooled(states, mask, mode) for mode in self._pooling.modes], dim=1)
        for weights, activation in self._dense_layers:
            bias = weights["linear.bias"].float() if "linear.bias" in weights else None
            vectors = activation(linear(vectors, weights["linear.weight"].float(), bias))
        return vectors


def _inner_and_last(layers: Sequence[Tensor], mask: Tensor) -> Tensor:
    """`layers` starts with the embeddings of the tokens, which are no layer's output."""
    depth = len(layers) - 1
    means = [token_mean(layers[round(depth * thirds / 3)], mask) for thirds in (1, 2, 3)]
    return torch.stack(means, dim=1)


def _pooled(states: Tensor, mask: Tensor, mode: str) -> Tensor:
    """Pool the marked tokens in one of the ways that sentence-transformers has."""
    texts = torch.arange(len(states), device=states.device)
    places = mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)
    match mode:
        case "cls":
            return states[texts, mask.argmax(dim=1)]
        case "lasttoken":
            return states[texts, places.argmax(dim=1)]
        case "max":
            return states.masked_fill(mask[..., None] == 0, -torch.inf).amax(dim=1)
        case "weightedmean":
            return token_mean(states, places)
        case "mean_sqrt_len_tokens":
            return token_mean(states, mask) * mask.sum(dim=1, keepdim=True).sqrt()
        case _:
            return token_mean(states, mask)

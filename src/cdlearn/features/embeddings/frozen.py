"""The features that a pretrained network gives, without being trained any further.

Import this late: transformers is optional.
"""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from cdlearn.errors import InputError
from cdlearn.features.embeddings.cache import CachedVector
from cdlearn.features.embeddings.hub import EncoderFiles
from cdlearn.features.embeddings.pretrained import Pretrained, failing_clearly, token_mean


class FrozenEncoder:
    """Makes the vectors of texts or pictures.

    Every vector ends in the last layer's, as `Pretrained` defines it. With inner layers, a text's
    has a part before that. It is the vector that the encoder's authors define, if that is more than
    the mean of the tokens. Otherwise it comes from the layers at a third and at two thirds of the
    depth, which keep much that the last layer was trained to discard.
    """

    def __init__(
        self, files: EncoderFiles, kind: str, layers: str, precision: str, device: str
    ) -> None:
        self._name = files.name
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

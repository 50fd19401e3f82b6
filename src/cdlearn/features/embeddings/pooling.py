"""How the authors of a sentence-transformers model turn its tokens into one vector."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, counted

# Older files have a flag for each mode. Their vectors are joined in this order.
_MODES_BY_FLAG = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "Sigmoid", "SiLU")


class DenseLayer(NamedTuple):
    """A linear layer that follows the pooling."""

    weights: Path
    activation: str  # a class of torch.nn


class OwnPooling(NamedTuple):
    """What an encoder's files ask for, if that is more than the mean of its tokens."""

    modes: tuple[str, ...] = ("mean",)
    dense_layers: tuple[DenseLayer, ...] = ()
    prompt: str = ""  # it is put before every text
    pools_prompt: bool = True

    def in_words(self) -> str:
        """Say what is done, as part of a sentence."""
        steps = [f"the prompt {self.prompt!r}"] if self.prompt else []
        steps.append(f"{' and '.join(self.modes)} pooling")
        if self.dense_layers:
            steps.append(counted(len(self.dense_layers), "dense layer"))
        return ", ".join(steps)


def read_pooling(folder: Path) -> OwnPooling | None:
    """Return an encoder's own pooling, or None if it has none or takes the plain mean."""
    if not (folder / "modules.json").is_file():
        return None
    try:
        pooling = OwnPooling(prompt=_default_prompt(folder))
        for module in _json(folder / "modules.json"):
            pooling = _with_module(
                pooling, module["type"].rpartition(".")[2], folder / module["path"]
            )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Cannot pool tokens as the encoder in {folder} asks ({error}). "
            f"{option('layers', 'last')} takes the mean of its last layer instead."
        ) from error
    is_plain = pooling.modes == ("mean",) and not (pooling.dense_layers or pooling.prompt)
    return None if is_plain else pooling


def _with_module(pooling: OwnPooling, kind: str, folder: Path) -> OwnPooling:
    if kind in ("Transformer", "Normalize"):  # every vector is given length 1 in the end
        return pooling
    if kind not in ("Pooling", "Dense"):
        raise ValueError(f"its module {kind} is not supported")
    config = _json(folder / "config.json")
    if kind == "Pooling":
        return pooling._replace(
            modes=_modes(config), pools_prompt=config.get("include_prompt", True)
        )
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS or config.get("use_residual"):
        raise ValueError("its dense layer is of a kind that is not supported")
    if not (folder / "model.safetensors").is_file():
        raise ValueError("its dense layer has no model.safetensors")
    layer = DenseLayer(folder / "model.safetensors", activation)
    return pooling._replace(dense_layers=(*pooling.dense_layers, layer))


def _modes(config: dict[str, Any]) -> tuple[str, ...]:
    named = config.get("pooling_mode") or [
        mode for flag, mode in _MODES_BY_FLAG.items() if config.get(flag)
    ]
    modes = (named,) if isinstance(named, str) else tuple(named)
    if not modes or not set(modes) <= set(_MODES_BY_FLAG.values()):
        raise ValueError(f"its pooling {named} is not supported")
    return modes


def _default_prompt(folder: Path) -> str:
    path = folder / "config_sentence_transformers.json"
    config = _json(path) if path.is_file() else {}
    name = config.get("default_prompt_name")
    return config["prompts"][name] if name else ""


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())

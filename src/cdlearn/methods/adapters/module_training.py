"""Train and apply any LightningModule. Import this late: Lightning takes seconds to load."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import RandomSampler

from cdlearn._utils.arrays import Array
from cdlearn._utils.devices import confined_to, device_for
from cdlearn._utils.importing import is_evidence_network, lightning_package, overrides
from cdlearn.errors import InputError, counted, suggestion
from cdlearn.methods import _context
from cdlearn.methods._lightning import interruptible, quiet
from cdlearn.methods.adapters.callbacks import (
    CurveLogger,
    Epochs,
    Resumption,
    Stopping,
    derived,
    weights_on_cpu,
    would_be_lost,
)
from cdlearn.methods.adapters.rows import Rows, loader_by_recipe, loader_of

_FIXED = {
    "accelerator": "set `accelerator` beside `trainer`",
    "devices": "a fit uses one device",
    "enable_checkpointing": "for checkpoints of your own, add a ModelCheckpoint to its callbacks",
}
_MOST_LAYERS_NAMED = 12


class TrainedModule(NamedTuple):
    """What training a module leaves behind."""

    loss_curve: Array  # the mean training loss of each epoch
    best_epoch: int | None  # None without validation rows
    weights: dict[str, Array]
    summary: str  # its layers and optimisers, in words


def check_trainer_settings(kind: type, settings: Mapping[str, Any]) -> None:
    """Refuse settings that Lightning's Trainer does not have, or that cdlearn sets itself."""
    known = inspect.signature(lightning_package(kind).Trainer).parameters
    for name in settings:
        if name not in known:
            raise InputError(
                f"Lightning's Trainer has no setting '{name}'. {suggestion(name, known)}"
            )
        if name in _FIXED:
            raise InputError(f"trainer.{name} cannot be set: {_FIXED[name]}.")


def usual_loaders(module: Any, train: Rows, validation: Rows, batch_size: int) -> dict[str, Any]:
    """Return the arguments of `Trainer.fit` that give these rows in shuffled batches."""
    if is_evidence_network(type(module)):  # its recipe has the batches
        loaders = {"train_dataloaders": loader_by_recipe(train, module)}
    else:
        loaders = {"train_dataloaders": loader_of(train, batch_size, shuffle=True)}
    if len(validation):
        loaders["val_dataloaders"] = loader_of(validation, batch_size)
    return loaders


def train_module(
    module: Any,
    data: Mapping[str, Any],
    stopping: Stopping | None,
    device: str,
    settings: Mapping[str, Any],
) -> TrainedModule:
    """Train a module, and leave it on the CPU at its best epoch.

    `data` are the loaders or the datamodule, as arguments of `Trainer.fit`. Without `stopping`
    nothing is validated.
    """
    lightning = lightning_package(type(module))
    checkpoints = _context.current_checkpoints()
    logger = derived(CurveLogger, lightning.loggers.Logger)()
    epochs = derived(Epochs, lightning.Callback)(stopping, logger)
    callbacks = [epochs, *_copies(settings.get("callbacks"))]
    if stopping and stopping.patience is not None:
        callbacks.append(lightning.callbacks.EarlyStopping(**stopping._asdict()))
    callbacks.append(derived(Resumption, lightning.callbacks.Checkpoint)(checkpoints, device))
    usual_epochs = module.epochs if is_evidence_network(type(module)) else 100
    loader = data.get("train_dataloaders")
    is_resumed = checkpoints is not None and checkpoints.last.exists()
    # A network that this module trains in its turn must not take the same checkpoint.
    with (
        confined_to(device),
        quiet(),
        TemporaryDirectory() as scratch,
        epochs.bar,
        _context.keeping(None),
    ):
        defaults = {
            "max_epochs": -1 if "max_steps" in settings else usual_epochs,
            "log_every_n_steps": 1 if loader is None else min(50, len(loader)),
            "num_sanity_val_steps": 0,
            "default_root_dir": (checkpoints and checkpoints.users_folder) or scratch,
        }
        loggers = [*_copies(settings.get("logger")), logger]
        ours: dict[str, Any] = {"callbacks": callbacks, "logger": loggers}
        if not stopping:
            ours["limit_val_batches"] = 0
        trainer = logger.trainer = _trainer(lightning, device, {**defaults, **settings, **ours})
        with interruptible(trainer):
            if checkpoints and is_resumed:
                print(f"Going on from the checkpoint {checkpoints.last}.", flush=True)
                # This very job wrote the file, which holds any objects among the hyperparameters.
                trainer.fit(module, **data, ckpt_path=checkpoints.last, weights_only=False)
            else:
                trainer.fit(module, **data)
    if epochs.best_state is not None:
        if not _is_same_state(module.state_dict(), epochs.last_state):
            raise would_be_lost(f"{type(module).__name__}'s weights were changed as training ended")
        module.load_state_dict(epochs.best_state)
    if dtype_of(module).itemsize < 4:  # it predicts as it will once it is saved and loaded
        module.float()
    weights = {name: _as_array(tensor) for name, tensor in weights_on_cpu(module.cpu()).items()}
    summary = "; ".join(filter(None, [_architecture(module), epochs.optimisation]))
    return TrainedModule(np.array(epochs.losses), epochs.best_epoch, weights, summary)


def _copies(given: Any) -> list[Any]:
    """Return new copies of the user's callbacks or loggers, of which there may be none or one."""
    return deepcopy(list(given) if isinstance(given, list | tuple) else [given] if given else [])


def _trainer(lightning: Any, device: str, settings: Mapping[str, Any]) -> Any:
    # Or a Slurm allocation would be taken for a distributed job.
    no_cluster = import_module(f"{lightning.__name__}.plugins.environments").LightningEnvironment()
    plugins = [no_cluster, *settings.get("plugins", [])]
    # Lightning's bar starts anew with each epoch.
    silence = {"enable_model_summary": False, "enable_progress_bar": False}
    return lightning.Trainer(
        **{**silence, **settings, "plugins": plugins}, accelerator=device, devices=1
    )


def _architecture(module: Any) -> str:
    """Name a small module's layers, or a large one's parts."""
    layers = [layer for layer in module.modules() if not any(layer.children())]
    if len(layers) <= _MOST_LAYERS_NAMED:
        names = [_layer(layer) for layer in layers if layer is not module]
    else:
        names = [_layer(part) for part in module.children()]
    sizes = [(weight.numel(), weight.requires_grad) for weight in module.parameters()]
    n_trained = sum(size for size, is_trained in sizes if is_trained)
    n_frozen = sum(size for size, is_trained in sizes if not is_trained)
    count = counted(n_trained, "trained weight") + (f" and {n_frozen:,} frozen" if n_frozen else "")
    return f"{', '.join(names)} ({count})" if names else count


def _layer(layer: Any) -> str:
    name = type(layer).__name__
    if isinstance(layer, torch.nn.Linear):
        return f"{name} {layer.in_features}×{layer.out_features}"
    return f"{name} {layer.p:g}" if isinstance(layer, torch.nn.Dropout) else name


def _is_same_state(first: Mapping[str, Tensor], second: Mapping[str, Tensor]) -> bool:
    return first.keys() == second.keys() and all(
        torch.allclose(first[name].cpu(), second[name].cpu(), rtol=0, atol=0, equal_nan=True)
        for name in first
    )


def load_weights(module: Any, weights: Mapping[str, Array]) -> Any:
    """Put saved weights into a new module, and return it."""
    if any(array.dtype == np.float64 for array in weights.values()):
        module.double()
    try:
        module.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    except RuntimeError as error:
        raise InputError(
            f"{type(module).__name__} has changed since these weights were saved. {error}"
        ) from None
    return module


def device_to_predict_on(accelerator: str) -> str:
    """Return the device. A model that was trained on a GPU may be loaded where there is none."""
    return device_for("cpu" if accelerator == "cpu" else "auto")


def predict_batches(module: Any, data: Mapping[str, Any], device: str) -> Array:
    """Return the predictions for a loader or a datamodule, as arguments of `Trainer.predict`."""
    lightning = lightning_package(type(module))
    if datamodule := data.get("datamodule"):
        own_loader = datamodule.predict_dataloader
        datamodule.predict_dataloader = lambda: _in_order(own_loader())
    with confined_to(device), quiet(), TemporaryDirectory() as scratch:
        trainer = _trainer(lightning, device, {"logger": False, "default_root_dir": scratch})
        with interruptible(trainer):
            batches = trainer.predict(module, **data)
    return np.concatenate([_predictions(module, batch) for batch in batches])


def _in_order(loader: Iterable[Any]) -> Iterator[Any]:
    """Hide the loader, which Lightning would rebuild: that fails on a positional batch size."""
    if isinstance(getattr(loader, "sampler", None), RandomSampler):
        raise InputError("predict_dataloader must not shuffle, or predictions lose their rows.")
    return (batch for batch in loader)


@torch.no_grad()
def apply_module(module: Any, X: Array, device: str = "cpu") -> Array:
    """Return the predictions for rows of features. A Trainer would take longer than they do."""
    x = torch.tensor(X, dtype=dtype_of(module), device=device)
    module.to(device).eval()
    if overrides(type(module), "predict_step"):
        takes_batch_idx = len(inspect.signature(module.predict_step).parameters) > 1
        outputs = module.predict_step(x, 0) if takes_batch_idx else module.predict_step(x)
    else:
        outputs = module(x)
    module.cpu()
    return _predictions(module, outputs)


def _predictions(module: Any, outputs: object) -> Array:
    if not isinstance(outputs, Tensor):
        raise InputError(
            f"{type(module).__name__} must predict one tensor, not a {type(outputs).__name__}."
        )
    return outputs.cpu().double().numpy()


@torch.no_grad()
def label_distributions(module: Any, concentrations: Array) -> Array:
    """Return the label distributions that the module reads from its own predictions."""
    rows = torch.tensor(concentrations, dtype=dtype_of(module))
    return module.label_distribution(rows).double().numpy()


def dtype_of(module: Any, settings: Mapping[str, Any] | None = None) -> torch.dtype:
    """Return the type that the module's inputs must have, under these settings of its Trainer."""
    if settings and str(settings.get("precision")).startswith("64"):
        return torch.float64
    return next((parameter.dtype for parameter in module.parameters()), torch.float32)


def tensors_as_arrays(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return a datamodule's state in a form that can be saved without pickle."""
    return {
        name: {"tensor": _as_array(value.detach().cpu())} if isinstance(value, Tensor) else value
        for name, value in state.items()
    }


def arrays_as_tensors(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `tensors_as_arrays`."""
    return {
        name: torch.tensor(value["tensor"])
        if isinstance(value, dict) and "tensor" in value
        else value
        for name, value in stored.items()
    }


def _as_array(tensor: Tensor) -> Array:
    # NumPy has no bfloat16.
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()

"""Train and apply any LightningModule. Import this late: Lightning takes seconds to load."""

import inspect
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    RandomSampler,
    SequentialSampler,
    TensorDataset,
)
from tqdm import tqdm

from cdlearn._utils.arrays import Array
from cdlearn._utils.devices import confined_to
from cdlearn._utils.importing import (
    is_evidence_network,
    lightning_package,
    overrides,
)
from cdlearn.errors import InputError, listing, suggestion
from cdlearn.methods import _context
from cdlearn.methods._lightning import fit_with, quiet

_FIXED = {
    "accelerator": "set `accelerator` beside `trainer`",
    "devices": "a fit uses one device",
    "logger": "what the module logs goes to MLflow",
    "enable_checkpointing": "the best epoch is kept in memory",
    "default_root_dir": "the best epoch is kept in memory",
}


class Stopping(NamedTuple):
    """What chooses the best epoch, as the arguments of Lightning's EarlyStopping."""

    monitor: str
    mode: str
    patience: int | None


class TrainedModule(NamedTuple):
    """What training a module leaves behind."""

    loss_curve: Array  # the mean training loss of each epoch
    best_epoch: int | None  # None without validation rows
    weights: dict[str, Array]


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


def train_module(
    module: Any,
    parts: Sequence[Sequence[Array]],
    batch_size: int,
    stopping: Stopping,
    device: str,
    settings: Mapping[str, Any],
) -> TrainedModule:
    """Train a module, and leave it at its best epoch.

    `parts` are the training columns and, if there are any, the validation columns.
    """
    lightning = lightning_package(type(module))
    dtype = torch.float64 if str(settings.get("precision")).startswith("64") else _dtype(module)
    loaders = [
        _loader(columns, dtype, batch_size, shuffle=place == 0)
        for place, columns in enumerate(parts)
    ]
    usual_epochs = 100
    if is_evidence_network(type(module)):  # its recipe has the batches and the epochs
        batches = _OwnBatches(module, len(parts[0][0]))
        loaders[0] = DataLoader(loaders[0].dataset, sampler=batches, batch_size=None)
        usual_epochs = module.epochs
    validates = len(loaders) > 1
    logger = type("Logger", (_Logger, lightning.loggers.Logger), {})()
    epochs = type("Epochs", (_Epochs, lightning.Callback), {})(
        stopping if validates else None, logger
    )
    callbacks = [epochs, *deepcopy(settings.get("callbacks") or [])]
    if validates and stopping.patience is not None:
        callbacks.append(lightning.callbacks.EarlyStopping(**stopping._asdict()))
    no_cluster = import_module(f"{lightning.__name__}.plugins.environments").LightningEnvironment()
    plugins = [no_cluster, *settings.get("plugins", [])]
    defaults = {
        "max_epochs": -1 if "max_steps" in settings else usual_epochs,
        "log_every_n_steps": min(50, len(loaders[0])),
        "num_sanity_val_steps": 0,
        "enable_model_summary": False,
        "enable_progress_bar": False,  # Lightning's starts anew with each epoch
    }
    with confined_to(device), quiet(), TemporaryDirectory() as scratch, epochs.bar:
        trainer = lightning.Trainer(
            **{**defaults, **settings, "callbacks": callbacks, "plugins": plugins},
            accelerator=device,
            devices=1,
            logger=logger,
            enable_checkpointing=False,
            default_root_dir=scratch,
        )
        fit_with(trainer, module, *loaders)
    if epochs.best_state is not None:
        if not _is_same_state(module.state_dict(), epochs.last_state):
            raise _would_be_lost(
                f"{type(module).__name__}'s weights were changed as training ended"
            )
        module.load_state_dict(epochs.best_state)
    weights = {name: _as_array(tensor) for name, tensor in module.cpu().state_dict().items()}
    return TrainedModule(np.array(epochs.losses), epochs.best_epoch, weights)


def _is_same_state(first: Mapping[str, Tensor], second: Mapping[str, Tensor]) -> bool:
    return first.keys() == second.keys() and all(
        torch.allclose(first[name].cpu(), second[name].cpu(), rtol=0, atol=0, equal_nan=True)
        for name in first
    )


def _would_be_lost(cause: str) -> InputError:
    return InputError(
        f"{cause}, but the weights of the best epoch on the validation rows would replace them. "
        "To keep the final weights, set `validation_fraction: 0`."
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


@torch.no_grad()
def apply_module(module: Any, X: Array) -> Array:
    """Return the module's predictions for these rows."""
    x = torch.tensor(X, dtype=_dtype(module))
    module.eval()
    if overrides(type(module), "predict_step"):
        takes_batch_idx = len(inspect.signature(module.predict_step).parameters) > 1
        outputs = module.predict_step(x, 0) if takes_batch_idx else module.predict_step(x)
    else:
        outputs = module(x)
    if not isinstance(outputs, Tensor):
        raise InputError(
            f"{type(module).__name__} must predict one tensor, not a {type(outputs).__name__}."
        )
    return outputs.double().numpy()


@torch.no_grad()
def label_distributions(module: Any, concentrations: Array) -> Array:
    """Return the label distributions that the module reads from its own predictions."""
    rows = torch.tensor(concentrations, dtype=_dtype(module))
    return module.label_distribution(rows).double().numpy()


def _dtype(module: Any) -> torch.dtype:
    return next((parameter.dtype for parameter in module.parameters()), torch.float32)


def _as_array(tensor: Tensor) -> Array:
    # NumPy has no bfloat16.
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy().copy()


def _loader(
    columns: Sequence[Array], dtype: torch.dtype, batch_size: int, shuffle: bool
) -> DataLoader[Any]:
    """Return a loader that indexes whole batches.

    Collating rows takes longer than a small network's step.
    """
    data = TensorDataset(*(torch.tensor(column, dtype=dtype) for column in columns))
    # Batch normalisation refuses a batch of one row.
    lone_row = shuffle and len(data) > batch_size and len(data) % batch_size == 1
    rows = RandomSampler(data) if shuffle else SequentialSampler(data)
    return DataLoader(
        data, sampler=BatchSampler(rows, batch_size, drop_last=lone_row), batch_size=None
    )


class _OwnBatches:
    """A sampler that asks an `EvidenceNetwork` for each epoch's batches."""

    def __init__(self, module: Any, n_rows: int) -> None:
        self.module = module
        self.n_rows = n_rows

    def __iter__(self) -> Iterator[list[int]]:
        yield from self.module.shuffled_batches(self.n_rows).tolist()

    def __len__(self) -> int:
        return max(self.n_rows // self.module.batch_size, 1)


class _Logger:
    """Passes on what the module gives to `self.log`."""

    name = "cdlearn"
    version = 0
    has_own_loss = False

    def log_hyperparams(self, *arguments: Any, **more: Any) -> None:
        """The settings are recorded with the fit."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.has_own_loss |= "loss" in metrics
        _context.report(step or 0, {name: float(value) for name, value in metrics.items()})


class _Epochs:
    """Keeps each epoch's mean loss and the best epoch's weights, and moves the progress bar."""

    def __init__(self, stopping: Stopping | None, logger: _Logger) -> None:
        self.stopping = stopping
        self.logger = logger
        self.losses: list[float] = []
        self.best_value = math.inf
        self.best_epoch: int | None = None
        self.best_state: dict[str, Tensor] | None = None
        self.last_state: dict[str, Tensor] = {}
        self.bar = tqdm(
            unit="epoch", delay=1, leave=False, mininterval=0.2 if sys.stderr.isatty() else 5
        )
        self._batch_losses: list[Tensor] = []

    def on_train_start(self, trainer: Any, module: Any) -> None:
        averaging = lightning_package(type(module)).callbacks.StochasticWeightAveraging
        # Stopping early can end the training before the averaging starts, so this cannot wait.
        if self.stopping and any(isinstance(other, averaging) for other in trainer.callbacks):
            raise _would_be_lost("StochasticWeightAveraging sets the weights as training ends")
        self.bar.total = trainer.max_epochs if trainer.max_epochs > 0 else None
        self.bar.set_description(type(module).__name__, refresh=False)

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, *batch: Any) -> None:
        loss = outputs.get("loss") if isinstance(outputs, Mapping) else outputs
        # Under automatic optimisation, Lightning has divided it by this number.
        if isinstance(loss, Tensor):
            self._batch_losses.append(loss.detach().mean() * trainer.accumulate_grad_batches)

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        if self._batch_losses:
            self.losses.append(torch.stack(self._batch_losses).mean().item())
            self._batch_losses.clear()
            if not math.isfinite(self.losses[-1]) and self.best_state is None:
                raise FloatingPointError(
                    f"The loss became {self.losses[-1]} in epoch {len(self.losses)}."
                )
            if not self.logger.has_own_loss:
                _context.report(max(trainer.global_step - 1, 0), {"loss": self.losses[-1]})
            self.bar.set_postfix(loss=self.losses[-1], refresh=False)
        self.bar.update()

    def on_train_end(self, trainer: Any, module: Any) -> None:
        """Note the weights before the other callbacks and the module get this call."""
        if self.best_state is not None:
            self.last_state = deepcopy(module.state_dict())

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        if self.stopping is None or trainer.sanity_checking:
            return
        logged = trainer.callback_metrics
        monitor = self.stopping.monitor
        if monitor not in logged:
            raise InputError(
                f"The best epoch is chosen by '{monitor}', but {type(module).__name__} logs "
                f"{listing(list(logged)) or 'nothing'}. Log it in validation_step, or set "
                "`monitor`."
            )
        value = float(logged[monitor]) * (1 if self.stopping.mode == "min" else -1)
        if value < self.best_value:
            self.best_value = value
            self.best_epoch = trainer.current_epoch
            self.best_state = deepcopy(module.state_dict())

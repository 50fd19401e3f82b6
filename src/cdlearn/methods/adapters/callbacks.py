"""The logger and the callbacks that every LightningModule is trained with.

Lightning is published under two names, whose classes do not mix. So these have no base class until
`derived` gives them the one from the module's own package.
"""

import math
import random
import sys
import time
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cdlearn._utils.files import atomic
from cdlearn._utils.importing import lightning_package
from cdlearn.errors import InputError, listing
from cdlearn.methods import _context

Kind = TypeVar("Kind")

_LEAST_PAUSE = 0.5  # seconds between two checkpoints
_PAUSE_PER_SECOND = 20  # that a checkpoint took, so that they cost at most a twentieth of the time


def derived(kind: type[Kind], base: type) -> type[Kind]:
    """Return one of the classes here, as a subclass of Lightning's."""
    return type(kind.__name__, (kind, base), {})


class Stopping(NamedTuple):
    """What chooses the best epoch, as the arguments of Lightning's EarlyStopping."""

    monitor: str
    mode: str
    patience: int | None


class CurveLogger:
    """Passes on what the module logs, which then reaches MLflow."""

    name = version = ""  # or Lightning would put checkpoints into subfolders of these names
    trainer: Any = None

    def __init__(self) -> None:
        super().__init__()
        self.points: list[tuple[int, dict[str, float]]] = []
        self.has_own_loss = False

    @property
    def experiment(self) -> Any:
        """A fit never writes to MLflow itself, so it has no client to offer."""
        raise AttributeError(
            "cdlearn's logger has `log_metrics`, and no `experiment`. For pictures and the like, "
            "add a logger of your own under trainer.logger, which becomes `self.logger`."
        )

    def log_hyperparams(self, *arguments: Any, **more: Any) -> None:
        """The settings are recorded with the fit."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """Add a point to each of these curves, by default at the present step."""
        self.has_own_loss |= "loss" in metrics
        step = self.trainer.global_step if step is None else step
        self.report(step, {name: float(value) for name, value in metrics.items()})

    def report(self, step: int, values: dict[str, float]) -> None:
        """Pass some values on, and keep them for a checkpoint."""
        self.points.append((int(step), values))
        _context.report(step, values)


def weights_on_cpu(module: Any) -> dict[str, Tensor]:
    """Return a copy of the module's state, which takes none of a GPU's memory."""
    return {name: tensor.detach().cpu().clone() for name, tensor in module.state_dict().items()}


def would_be_lost(cause: str) -> InputError:
    """Return the error for weights that are set as training ends."""
    return InputError(
        f"{cause}, but the weights of the best epoch on the validation rows would replace them. "
        "To keep the final weights, set `validation_fraction: 0`."
    )


class Epochs:
    """Keeps each epoch's mean loss and the best epoch's weights, and moves the progress bar."""

    def __init__(self, stopping: Stopping | None, logger: CurveLogger) -> None:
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
        self.optimisation = ""
        self._batch_losses: list[Tensor] = []

    def state_dict(self) -> dict[str, Any]:
        """Return what a checkpoint must hold of the epochs so far."""
        kept = "losses", "best_value", "best_epoch", "best_state", "optimisation"
        return {name: getattr(self, name) for name in kept} | {"points": self.logger.points}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint, with the curves as far as they had got."""
        state = dict(state)
        for step, values in state.pop("points"):
            self.logger.report(step, values)
        vars(self).update(state)

    def on_train_start(self, trainer: Any, module: Any) -> None:
        """Start the bar, and note the optimisers before a schedule has changed their rates."""
        averaging = lightning_package(type(module)).callbacks.StochasticWeightAveraging
        # Stopping early can end the training before the averaging starts, so this cannot wait.
        if self.stopping and any(isinstance(other, averaging) for other in trainer.callbacks):
            raise would_be_lost("StochasticWeightAveraging sets the weights as training ends")
        self.optimisation = self.optimisation or _optimisation(trainer)
        self.bar.update(trainer.current_epoch)
        self.bar.total = trainer.max_epochs if trainer.max_epochs > 0 else None
        self.bar.set_description(type(module).__name__, refresh=False)

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, *batch: Any) -> None:
        """Note the batch's loss."""
        loss = outputs.get("loss") if isinstance(outputs, Mapping) else outputs
        # Under automatic optimisation, Lightning has divided it by this number.
        if isinstance(loss, Tensor):
            self._batch_losses.append(loss.detach().mean() * trainer.accumulate_grad_batches)

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        """Note the epoch's loss, and stop if it has diverged."""
        if self._batch_losses:
            self.losses.append(torch.stack(self._batch_losses).mean().item())
            self._batch_losses.clear()
            if not math.isfinite(self.losses[-1]) and self.best_state is None:
                raise FloatingPointError(
                    f"The loss became {self.losses[-1]} in epoch {len(self.losses)}."
                )
            if not self.logger.has_own_loss:
                self.logger.report(max(trainer.global_step - 1, 0), {"loss": self.losses[-1]})
            self.bar.set_postfix(loss=self.losses[-1], refresh=False)
        self.bar.update()

    def on_train_end(self, trainer: Any, module: Any) -> None:
        """Note the weights before the other callbacks and the module get this call."""
        if self.best_state is not None:
            self.last_state = weights_on_cpu(module)

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        """Keep the weights if they are the best so far."""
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
            self.best_state = weights_on_cpu(module)


def _optimisation(trainer: Any) -> str:
    """Name the optimisers, their learning rates and any schedules."""
    parts = []
    for optimizer in trainer.optimizers:
        rates = (group.get("initial_lr", group.get("lr")) for group in optimizer.param_groups)
        shown = dict.fromkeys(f"{float(rate):g}" for rate in rates if rate is not None)
        at_rates = f" at a learning rate of {' and '.join(shown)}" if shown else ""
        parts.append(type(optimizer).__name__ + at_rates)
    parts += [type(config.scheduler).__name__ for config in trainer.lr_scheduler_configs]
    return ", ".join(parts)


class Resumption:
    """Saves the checkpoint from which a killed fit goes on.

    It holds the random generators too, so the fit ends as it would have without the kill.
    """

    def __init__(self, checkpoints: _context.Checkpoints | None, device: str) -> None:
        self.checkpoints = checkpoints
        self.device = device
        self._clock = time.process_time if device == "cpu" else time.perf_counter
        self._started = self._clock()
        self._due = time.monotonic() + _LEAST_PAUSE

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        """Save, unless that was done a moment ago or the training is over."""
        is_last = trainer.current_epoch + 1 == trainer.max_epochs
        is_over = trainer.should_stop or is_last or trainer.global_step == trainer.max_steps
        if self.checkpoints is None or is_over or (start := time.monotonic()) < self._due:
            return
        self.checkpoints.before_saving()
        with atomic(self.checkpoints.last) as scratch:
            trainer.save_checkpoint(scratch)
        now = time.monotonic()
        self._due = now + max(_LEAST_PAUSE, _PAUSE_PER_SECOND * (now - start))

    def state_dict(self) -> dict[str, Any]:
        """Return the generators' states, and the time so far."""
        if self.checkpoints is None:
            return {}
        kind, keys, *position = np.random.get_state()  # noqa: NPY002
        return {
            "seconds": self.checkpoints.seconds_before + self._clock() - self._started,
            "python": random.getstate(),
            "numpy": (kind, np.asarray(keys).tolist(), *position),  # an array would need pickle
            "torch": torch.get_rng_state(),
            "cuda": None if self.device == "cpu" else torch.cuda.get_rng_state(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Undo `state_dict`."""
        assert self.checkpoints
        self.checkpoints.seconds_before = state["seconds"]
        random.setstate(state["python"])
        np.random.set_state(state["numpy"])  # noqa: NPY002
        torch.set_rng_state(state["torch"].cpu())
        if self.device != "cpu" and state["cuda"] is not None:
            torch.cuda.set_rng_state(state["cuda"].cpu())

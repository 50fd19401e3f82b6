"""The Lightning plumbing. Import it inside `fit`: Lightning takes seconds to load."""

import logging
import math
import os
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment

from cdlearn._utils.arrays import Array
from cdlearn._utils.compat import leave_signals_alone
from cdlearn._utils.devices import confined_to, device_for
from cdlearn.methods import _context

_PACKAGES = ("pytorch_lightning", "lightning_fabric", "lightning.pytorch", "lightning.fabric")
_ROUNDS_PER_STEP = 50  # a Lightning step costs more than a round of a small problem


def train(module: LightningModule, steps: int, accelerator: str = "cpu") -> None:
    """Call the module's `training_step` up to `steps` times. The module holds its own data."""
    device = device_for(accelerator)
    if steps:
        with confined_to(device), quiet(), gradients_on():
            fit_with(_bare_trainer(device), module, range(steps))


def fit_with(trainer: Trainer, module: LightningModule, *loaders: Any) -> None:
    """Call `Trainer.fit`."""
    with interruptible(trainer):
        trainer.fit(module, *loaders)


@contextmanager
def interruptible(trainer: Trainer) -> Iterator[None]:
    """Leave Ctrl-C and SIGTERM to mean what they meant, while this Trainer works."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    leave_signals_alone(trainer)
    try:
        yield
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        # Lightning turns Ctrl-C into an exit, and then ignores it.
        signal.signal(signal.SIGINT, on_interrupt)
        raise stop.__context__ from None


@contextmanager
def gradients_on() -> Iterator[None]:
    """Make and train modules inside this.

    The caller's `no_grad` or `inference_mode` is back afterwards.
    """
    with torch.inference_mode(False), torch.enable_grad():
        yield


def _bare_trainer(device: str) -> Trainer:
    return Trainer(
        accelerator=device,
        devices=1,
        max_epochs=1,
        barebones=True,
        # Under Slurm, it would resume from any hpc_ckpt_1.ckpt in the folder.
        default_root_dir=os.devnull,
        plugins=[LightningEnvironment()],  # or a Slurm allocation is taken for a distributed job
    )


def run_rounds(rounds: Iterator[float], most: int) -> Array:
    """Let Lightning drive a solver that yields its loss after each round. Return the loss curve."""
    module = _Solver(_context.reported(islice(rounds, most)))
    train(module, math.ceil(most / _ROUNDS_PER_STEP))
    return np.array(module.losses)


class _Solver(LightningModule):
    """Manual optimisation for methods whose update is no gradient step: IIS, ADMM, leaf updates."""

    def __init__(self, rounds: Iterator[float]) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.rounds = rounds
        self.losses: list[float] = []

    def configure_optimizers(self) -> None:
        return None

    def training_step(self, step: int) -> None:
        losses = list(islice(self.rounds, _ROUNDS_PER_STEP))
        self.losses += losses
        self.trainer.should_stop = len(losses) < _ROUNDS_PER_STEP


@contextmanager
def quiet() -> Iterator[None]:
    """Silence Lightning's messages and warnings within this block."""
    loggers = [logging.getLogger(name) for name in _PACKAGES]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="|".join(_PACKAGES))
            warnings.filterwarnings("ignore", message=r".*LeafSpec")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)

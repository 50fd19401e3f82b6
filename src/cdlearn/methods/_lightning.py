"""The Lightning plumbing. Import it inside `fit`: Lightning takes seconds to load."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from itertools import islice

import numpy as np
import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment

from cdlearn._types import Array
from cdlearn.errors import InputError

_ROUNDS_PER_STEP = 50  # a Lightning step costs more than a round of a small problem


def train(module: LightningModule, steps: int, accelerator: str = "cpu") -> None:
    """Call the module's `training_step` up to `steps` times. The module holds its own data."""
    if accelerator in ("gpu", "cuda") and not torch.cuda.is_available():
        raise InputError(f"accelerator is '{accelerator}', but this PyTorch finds no CUDA device. Use 'cpu'.")
    if steps == 0:
        return
    # Not Lightning's own "auto", which may pick Apple's MPS: that has no 64-bit floats.
    on_gpu = accelerator != "cpu" and torch.cuda.is_available()
    with _quiet():
        deepcopy(_unused_trainer(on_gpu)).fit(module, train_dataloaders=range(steps))


@cache
def _unused_trainer(on_gpu: bool) -> Trainer:
    """To be copied: a new Trainer searches every installed package for callbacks, which outlasts a small fit."""
    return Trainer(
        accelerator="cuda" if on_gpu else "cpu",
        devices=1,
        max_epochs=1,
        barebones=True,
        plugins=[LightningEnvironment()],  # or a Slurm allocation is taken for a distributed job
    )


def run_rounds(rounds: Iterator[float], most: int) -> Array:
    """Let Lightning drive a solver that yields its loss after each round. Return the loss curve."""
    module = _Solver(islice(rounds, most))
    train(module, -(-most // _ROUNDS_PER_STEP))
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
        for _ in range(_ROUNDS_PER_STEP):
            loss = next(self.rounds, None)
            if loss is None:
                self.trainer.should_stop = True
                return
            self.losses.append(float(loss))
            if not np.isfinite(loss):
                raise FloatingPointError(f"The loss became {loss} in round {len(self.losses)}. Try scaling='standard'.")


@contextmanager
def _quiet() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"pytorch_lightning|lightning_fabric")
            warnings.filterwarnings("ignore", message=r".*LeafSpec")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)

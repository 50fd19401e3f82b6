"""Seed code that draws from the global generators, and leave them as they were."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np


@contextmanager
def seeded(seed: int, device: str | None = None) -> Iterator[None]:
    """Seed Python, NumPy and, if it is loaded, PyTorch. This never starts CUDA.

    With the `device` "cpu", CUDA's generators are left alone. Otherwise they are seeded now, or
    when CUDA starts.
    """
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):  # code that has not loaded it should not pay for that
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
            if device != "cpu":
                if torch.cuda.is_initialized():
                    restore.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
                torch.cuda.manual_seed_all(seed)
        yield

"""Where PyTorch computes. Work on the CPU never starts CUDA, which may be broken, and does not survive a fork."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch

from cdlearn.errors import InputError

_ANSWERS_WITHOUT_CUDA = {"is_available": False, "device_count": 0}
_is_hidden = ContextVar("is_hidden", default=False)
_lock = threading.Lock()
_replaced: list[dict[str, Any]] = []  # PyTorch's own functions, once for each open block in any thread


def device_for(accelerator: str) -> str:
    """The device, "cpu" or "cuda", ready for use.

    Lightning's own "auto" may pick Apple's MPS, which has no 64-bit floats.
    """
    if accelerator == "cpu":
        return "cpu"
    problem = _start_cuda()
    if problem and accelerator != "auto":
        raise InputError(f"accelerator is '{accelerator}', but {problem}. Use 'cpu'.")
    return "cpu" if problem else "cuda"


def _start_cuda() -> str | None:
    """Return why that is not possible, if it is not."""
    if not torch.cuda.is_available():
        return "this PyTorch finds no CUDA device"
    try:
        torch.cuda.init()
    except RuntimeError as error:
        return f"CUDA does not start: {str(error).rstrip('.')}"
    return None


@contextmanager
def confined_to(device: str) -> Iterator[None]:
    """On the CPU, tell this thread that there is no card.

    Wherever a card is available, Lightning starts CUDA to save its random state, and Adam to ask whether a graph is
    being captured. Neither has a setting for that. CUDA_VISIBLE_DEVICES would hide the card for the rest of the
    caller's process.
    """
    if device != "cpu":
        yield
        return
    with _lock:
        originals = _replaced[0] if _replaced else {name: getattr(torch.cuda, name) for name in _ANSWERS_WITHOUT_CUDA}
        _replaced.append(originals)
        for name, answer in _ANSWERS_WITHOUT_CUDA.items():
            setattr(torch.cuda, name, _unless_hidden(originals[name], answer))
    token = _is_hidden.set(True)
    try:
        yield
    finally:
        _is_hidden.reset(token)
        with _lock:
            _replaced.pop()
            if not _replaced:
                vars(torch.cuda).update(originals)


def _unless_hidden(question: Callable[[], int], answer: int) -> Callable[[], int]:
    return lambda: answer if _is_hidden.get() else question()

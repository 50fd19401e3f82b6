"""Where PyTorch computes."""

import torch

from cdlearn.errors import InputError


def device_for(accelerator: str) -> str:
    """Not Lightning's own "auto", which may pick Apple's MPS: that has no 64-bit floats."""
    if accelerator in ("gpu", "cuda") and not torch.cuda.is_available():
        raise InputError(f"accelerator is '{accelerator}', but this PyTorch finds no CUDA device. Use 'cpu'.")
    return "cuda" if accelerator != "cpu" and torch.cuda.is_available() else "cpu"

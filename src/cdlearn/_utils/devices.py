"""Where PyTorch computes.

Work on the CPU never starts CUDA, which may be broken, and does not survive a fork.
"""

from contextlib import AbstractContextManager, nullcontext

import torch

from cdlearn._utils.compat import cuda_hidden, processor_has_bfloat16
from cdlearn.errors import InputError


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


def has_bfloat16(device: str) -> bool:
    """Tell whether the device computes in bfloat16 itself, and so faster than in float32."""
    if device == "cpu":
        return processor_has_bfloat16()
    return torch.cuda.is_bf16_supported(including_emulation=False)


def confined_to(device: str) -> AbstractContextManager[None]:
    """Return a block within which work on the CPU cannot start CUDA."""
    return cuda_hidden() if device == "cpu" else nullcontext()

"""A stand-in for an NVIDIA card. With this folder on PYTHONPATH, PyTorch believes that it has one.

Only the calls into the driver are replaced, so PyTorch's and Lightning's own Python runs as it would on such a machine.
Each start of CUDA adds a line to the file that CARD_LOG names. With CARD_DRIVER=old, the start then fails.
"""

import os
import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import PathFinder
from pathlib import Path


def plug_in(torch):
    started_in = []

    def count():
        return int(os.environ.get("CUDA_VISIBLE_DEVICES") != "")

    def start():
        with Path(os.environ["CARD_LOG"]).open("a") as log:
            print(os.getpid(), *sys.argv, file=log)
        if os.environ.get("CARD_DRIVER") == "old":
            raise RuntimeError("The NVIDIA driver on your system is too old.")
        started_in.append(os.getpid())

    torch._C._cuda_getDeviceCount, torch._C._cuda_init = count, start
    torch._C._cuda_getCurrentRawStream = lambda device: 0
    torch.cuda.get_device_capability = lambda device=None: (9, 0)
    torch.cuda.get_device_name = lambda device=None: "A stand-in"
    torch.cuda._device_count_nvml = count
    torch.cuda._is_in_bad_fork = lambda: bool(started_in) and started_in != [os.getpid()]
    torch.cuda._cudart = object()
    torch.cuda._queued_calls.clear()
    torch.cuda.default_generators = (torch.Generator(),)


class WhenTorchLoads(MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name != "torch" or not (spec := PathFinder.find_spec(name, path)):
            return None
        load = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (load(module), plug_in(module))
        return spec


sys.meta_path.insert(0, WhenTorchLoads())

"""A job, and the receipt that proves it finished."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cdlearn._files import write_text
from cdlearn.layout import Layout


@dataclass(frozen=True)
class Job:
    """`settings` are the arguments of the rule's `run`. `digests` stand for all else that its result depends on."""

    experiment: str
    rule: str
    wildcards: list[str]
    settings: dict[str, Any]
    digests: dict[str, str]
    libraries: list[str]  # slow to import, so worth sharing between jobs
    inputs: list[str] = field(default_factory=list)

    def argument(self) -> str:
        return json.dumps({name: value for name, value in vars(self).items() if name != "inputs"})

    def _file(self, folder: str, suffix: str) -> Path:
        return Layout(self.experiment).root / folder / ("/".join([self.rule, *self.wildcards]) + suffix)

    @property
    def receipt(self) -> Path:
        return self._file("receipts", ".json")

    @property
    def log(self) -> Path:
        return self._file("logs", ".log")

    @property
    def failure(self) -> Path:
        return self._file("receipts", ".failed")

    def sign(self, outputs: Iterable[Path]) -> None:
        checksums = {str(path): zlib.crc32(path.read_bytes()) for path in outputs}
        write_text(self.receipt, json.dumps({"job": self.argument(), "outputs": checksums}))

    def is_done(self) -> bool:
        """Whether this very job finished, and each of its files is still as it left it."""
        try:
            receipt = json.loads(self.receipt.read_bytes())
            return receipt["job"] == self.argument() and all(
                zlib.crc32(Path(path).read_bytes()) == checksum for path, checksum in receipt["outputs"].items()
            )
        except (OSError, ValueError, KeyError):
            return False

"""What the experiment.json beside an experiment's scores.csv says about those scores."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cdlearn.comparison.design import Titles


@dataclass(frozen=True)
class Companion:
    """The titles and the splitting of an experiment. Other scores have the defaults."""

    titles: Titles = field(default_factory=Titles)
    folds: int | None = None
    test_fractions: dict[str, float | None] = field(default_factory=dict)

    @classmethod
    def of(cls, files: Sequence[Path]) -> Self:
        """Read the one that goes with these files of scores, if they are an experiment's."""
        if len(files) != 1 or files[0].name != "scores.csv":
            return cls()
        try:
            described = json.loads(files[0].with_name("experiment.json").read_bytes())
            config = described["config"]
            titles = (
                {name: entry["title"] for name, entry in config[kind].items()}
                for kind in ("method", "dataset")
            )
            return cls(Titles(*titles), config.get("folds"), described["facts"]["test_fractions"])
        except (OSError, ValueError, KeyError, TypeError):  # there is none, or it is not ours
            return cls()

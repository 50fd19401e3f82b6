"""What people add to a run in MLflow: tags, a note, a name, a colour and files.

It passes to the run's successor.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from cdlearn.experiment.provenance import LIBRARIES
from cdlearn.tracking import tags
from cdlearn.tracking.runs import CONTENTS

_COLOUR = "mlflow.runColor"
_OUR_TAGS = {
    "dataset",
    "method",
    "seed",
    "remarks",
    "data_sha256",
    "git_commit",
    "project_commit",
    "cdlearn",
    "python",
}
_FILES_OF_A_FIT = {"model", "source", "log.txt"}
# What a summary of format 1 or 2 may have. It does not list its files.
_FILES_OF_A_SUMMARY = {
    "report.html",
    "scores.csv",
    "inferred_scores.csv",
    "experiment.json",
    "experiments_section.tex",
}
_FILES_OF_A_SUMMARY |= {"tables", "figures"}


def our_name(stored: Any) -> str:
    """The name that we gave this run, whatever it is called now."""
    parts = [
        stored.data.tags[key] for key in ("dataset", "method", "seed") if key in stored.data.tags
    ]
    kind = stored.data.tags.get(tags.KIND)
    if kind == "summary":
        return "summary"
    return "/".join(parts[: 2 if kind == "method" else 3])


def added_tags(stored: Mapping[str, str]) -> dict[str, str]:
    """Return the tags of a run or a model that a person set, and not we or MLflow."""

    def is_added(key: str) -> bool:
        if key == _COLOUR:
            return stored[key] != stored.get(tags.COLOUR)
        return key == tags.NOTE or not (
            key.startswith(("cdlearn.", "mlflow.")) or key in _OUR_TAGS or key in LIBRARIES
        )

    return {key: value for key, value in stored.items() if is_added(key)}


def colour_tag(wanted: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    """MLflow's tag for the run's colour: the one that a person chose, or else ours."""
    colour = added.get(_COLOUR, wanted.get(tags.COLOUR))
    return {_COLOUR: colour} if colour else {}


def pass_on_files(client: Any, old: Any, new_id: str) -> None:
    """Copy the files that people attached to the old run."""
    old_id = old.info.run_id
    with TemporaryDirectory() as folder:
        ours = _FILES_OF_A_FIT
        if old.data.tags.get(tags.KIND) == "summary":
            ours = _FILES_OF_A_SUMMARY
            if CONTENTS in {item.path for item in client.list_artifacts(old_id)}:
                listed = Path(client.download_artifacts(old_id, CONTENTS, folder)).read_text(
                    encoding="utf-8"
                )
                ours = {CONTENTS, *listed.splitlines()}
        for name in _other_files(client, old_id, None, ours):
            parent = PurePosixPath(name).parent
            client.log_artifact(
                new_id, client.download_artifacts(old_id, name, folder), parent.name and str(parent)
            )


def _other_files(client: Any, run_id: str, folder: str | None, ours: set[str]) -> Iterator[str]:
    for item in client.list_artifacts(run_id, folder):
        if item.path not in ours:
            yield from _other_files(client, run_id, item.path, ours) if item.is_dir else [item.path]

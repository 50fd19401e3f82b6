"""The tags by which we find our runs again."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

NOTE = "mlflow.note.content"  # the description, which people may rewrite
KIND = "cdlearn.kind"
OWNER = "cdlearn.owner"
ATTEMPT = "cdlearn.attempt"
DIGEST = "cdlearn.digest"
# A digest of the files and code behind a method's run, set once its seeds are logged.
MADE_FROM = "cdlearn.made_from"
SUPERSEDED = "cdlearn.superseded"
# It went to the bin before any run could take over what people had added.
NO_SUCCESSOR = "cdlearn.no_successor"
TITLE = "cdlearn.title"  # the name that we gave the run. If it has another, a person chose that
ROLE = "cdlearn.role"  # ranked, reference or sweep
# The colour that we gave the run. If MLflow's differs, a person chose that.
COLOUR = "cdlearn.colour"


def with_tags(
    search: Callable[..., Any], experiment_id: str, tags: Mapping[str, str], **options: Any
) -> Iterator[Any]:
    """Return all that `search`, a method of MLflow's client, finds with these tags."""
    query = " AND ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items())
    token = None
    while True:
        page = search([experiment_id], query, page_token=token, **options)
        yield from page
        if not (token := page.token):
            return

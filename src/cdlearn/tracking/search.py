"""Find runs or logged models by their tags."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any


def with_tags(search: Callable[..., Any], experiment_id: str, tags: Mapping[str, str], **options: Any) -> Iterator[Any]:
    """All that `search`, a method of MLflow's client, finds with these tags, from every page of its answer."""
    query, token = " AND ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items()), None
    while True:
        page = search([experiment_id], query, page_token=token, **options)
        yield from page
        if not (token := page.token):
            return

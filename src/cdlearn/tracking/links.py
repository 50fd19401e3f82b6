"""Addresses within MLflow's pages, which open on the runs."""

from urllib.parse import quote, urlencode

from cdlearn.experiment.layout import Layout
from cdlearn.tracking.store import tracking_uri, without_password

DEFAULT_PORT = 5000


def runs_page(experiment_id: str, view: str) -> str:
    """Return the address of a saved view within MLflow's pages.

    Without the workflow type, a new browser opens an empty page about language models.
    """
    query = urlencode(
        {"workflowType": "machine_learning", "viewStateShareKey": view}, quote_via=quote
    )
    return f"#/experiments/{experiment_id}/runs?{query}"


def server() -> str | None:
    """Return the tracking server's address, if the runs go to one that has pages of its own."""
    if tracking_uri().startswith(("http://", "https://")):
        return without_password(tracking_uri()).rstrip("/")
    return None


def link(layout: Layout, port: int = DEFAULT_PORT) -> str:
    """Return the address of an experiment's runs."""
    page = layout.link.read_text(encoding="utf-8") if layout.link.exists() else "#/experiments"
    return f"{server() or f'http://127.0.0.1:{port}'}/{page}"


def where_to_look(layout: Layout) -> str:
    """Say how to see an experiment's runs."""
    if server():
        how = "The runs are at"
    else:
        how = "To browse the runs, start `cdlearn ui` (or `make ui`) and open"
    return f"{how}\n  {link(layout)}"

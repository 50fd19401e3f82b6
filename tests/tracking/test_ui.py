"""`cdlearn ui`, and its pages in a browser that has never seen them."""

import json
import re
import shutil
import subprocess
import sys

import mlflow
import psutil
import pytest
from project import Project, free_port, wait_for

pytestmark = pytest.mark.workflow


@pytest.fixture(scope="module")
def served(undisturbed, tmp_path_factory):
    """The project, the server's process and address, and the link that it printed."""
    project = Project(shutil.copytree(undisturbed.folder, tmp_path_factory.mktemp("ui") / "project"))
    (project.folder / "mlruns/0").mkdir(parents=True)
    (project.folder / "mlruns/0/meta.yaml").write_text("name: Default")
    port = free_port()
    command = [sys.executable, "-m", "cdlearn", "ui", "--port", str(port)]
    with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE, text=True) as ui:
        try:
            link = next(line for line in ui.stdout if line.startswith("tiny: ")).split()[1]
            family = psutil.Process(ui.pid).children(recursive=True)
            yield project, ui, f"http://127.0.0.1:{port}", link
        finally:
            ui.terminate()
    wait_for(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in family), seconds=20)


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(90_000)
        yield page
        browser.close()


def test_it_serves_our_store_on_loopback(served):
    project, ui, address, link = served
    assert link.startswith(f"{address}/#/experiments/1/runs?workflowType=machine_learning")
    client, _ = project.runs(address)
    view = json.loads(client.get_experiment("1").tags["mlflow.sharedViewState.local-first"])
    shown = client.search_runs(["1"], view["searchFilter"])
    assert {run.info.run_name for run in shown} == {"first/mine", "first/aa_knn"}
    family = psutil.Process(ui.pid).children(recursive=True)
    assert {c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
    assert "--port" in subprocess.run(ui.args, cwd=project.folder, capture_output=True, text=True).stderr


def test_from_the_link_to_a_kept_model_and_the_report(page, served, monkeypatch, capsys):
    project, _, address, link = served
    page.goto(link)
    page.get_by_text("first/aa_knn", exact=True).wait_for()
    score = page.get_by_role("columnheader", name="kl").first.bounding_box()
    table = page.locator(".ag-root").bounding_box()
    assert score["x"] + score["width"] <= table["x"] + table["width"]

    page.set_viewport_size({"width": 2000, "height": 900})
    page.goto(page.get_by_role("link", name="pyfunc").first.evaluate("link => link.href"))
    page.get_by_role("heading", name="Make Predictions").wait_for()
    assert re.search(r"runs:/\w+/model", page.inner_text("body"))

    page.goto(link)
    page.get_by_role("link", name="Models", exact=True).click()
    page.get_by_text("first-aa_knn-seed0").click()
    snippet = page.locator("pre", has_text="load_model").inner_text()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    names = {}
    exec(snippet, names)
    assert isinstance(names["model"], mlflow.pyfunc.PyFuncModel)
    assert capsys.readouterr().out.split()[:3] == ["a", "b", "c"]

    summary = project.runs()[1]["summary"].info.run_id
    page.goto(f"{address}/#/experiments/1/runs/{summary}/artifacts/report.html")
    report = page.frame_locator("iframe")
    report.get_by_role("link", name="Data and settings").click()
    assert report.locator("html").evaluate("page => page.scrollTop") > 300
    assert "figures/average_ranks.pdf" in report.locator(".files").first.inner_text()


def test_a_table_on_a_phone_says_that_it_goes_on_and_keeps_its_row_names(page, undisturbed):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((undisturbed.results / "report.html").as_uri())
    table = page.locator("#table-friedman")
    table.locator("summary").click()
    table.get_by_text("Scroll sideways").wait_for()
    before = table.locator("td").first.bounding_box()["x"]
    table.locator(".scroll").evaluate("box => box.scrollLeft = 200")
    assert table.locator("td").first.bounding_box()["x"] == pytest.approx(before, abs=1)
    page.set_viewport_size({"width": 1600, "height": 700})
    table.get_by_text("Scroll sideways").wait_for(state="hidden")

"""`cdlearn ui`, and its pages in a browser that has never seen them."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from matplotlib.colors import to_rgb
from project import Project, free_port, wait_for

from cdlearn.experiment.progress_file import Progress
from cdlearn.experiment.results import Results
from cdlearn.render.colours import ON_ANY_GROUND
from cdlearn.tracking import updates
from cdlearn.tracking.updates import track_fits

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
    assert {run.info.run_name for run in shown} == {"first/mine", "R&D 50% first/AA-kNN"}
    family = psutil.Process(ui.pid).children(recursive=True)
    assert {c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
    assert "--port" in subprocess.run(ui.args, cwd=project.folder, capture_output=True, text=True).stderr


def test_from_the_link_to_a_kept_model_and_the_report(page, served):
    project, _, address, link = served
    page.goto(link)
    page.get_by_text("R&D 50% first/AA-kNN", exact=True).wait_for()
    score = page.get_by_role("columnheader", name="kl").first.bounding_box()
    table = page.locator(".ag-root").bounding_box()
    assert score["x"] + score["width"] <= table["x"] + table["width"]

    link_box = page.get_by_role("link", name="The report").bounding_box()
    assert link_box["x"] + link_box["width"] < 640

    runs = project.runs()[1]
    page.goto(f"{address}/#/experiments/1/runs/{runs['first/aa_knn'].info.run_id}/artifacts/trials.csv")
    page.get_by_text("validation_kl", exact=True).wait_for()
    assert page.get_by_text("yes", exact=True).count() == int(runs["first/aa_knn"].data.params["seeds"])

    page.goto(link)
    page.get_by_role("link", name="Models", exact=True).click()
    page.get_by_text("first-aa_knn-seed0").click()
    snippet = page.locator("pre", has_text="load_model").inner_text()
    assert f"{runs['first/aa_knn'].data.metrics['kl']:.4f}"[:-1] not in page.inner_text("body")  # the seeds' mean
    pasted = subprocess.run([sys.executable, "-c", snippet], cwd=project.results, capture_output=True, text=True)
    assert pasted.stdout.split()[:3] == ["a", "b", "c"] and not (project.results / "mlflow.db").exists()

    summary = runs["summary"].info.run_id
    page.goto(f"{address}/#/experiments/1/runs/{summary}/artifacts/report.html")
    report = page.frame_locator("iframe")
    report.get_by_role("link", name="Data and settings").click()
    assert report.locator("html").evaluate("page => page.scrollTop") > 300
    assert "figures/average_ranks.pdf" in report.locator(".files").first.inner_text()


HIDDEN = """[document.documentElement, ...document.querySelectorAll(".scroll, td, th")]
    .filter(box => box.scrollWidth > box.clientWidth + 1
        || box.matches(".scroll") && box.scrollHeight > box.clientHeight)
    .map(box => box.closest("details")?.id ?? "the page")"""


@pytest.mark.parametrize("width", [390, 1280])
def test_no_table_hides_anything(page, undisturbed, width):
    page.set_viewport_size({"width": width, "height": 700})
    page.goto((undisturbed.results / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(details => { details.open = true; })")
    page.wait_for_function(f"{HIDDEN}.length === 0", timeout=10_000)
    assert page.evaluate("[...document.images].every(one => one.width >= one.naturalWidth / 2 - 1)")


def test_print_unfolds_all_and_folds_it_again(page, undisturbed):
    page.goto((undisturbed.results / "report.html").as_uri())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate(HIDDEN) == [] and not page.locator("details:not([open])").count()
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("details[open]").count() == 1


def test_a_live_fit_shows_its_curve_and_a_failed_one_its_log(page, served, monkeypatch):
    project, _, address, _ = served
    monkeypatch.chdir(project.folder)
    results = Results.described_by(Path("results/tiny/experiment.json"))
    page.emulate_media(color_scheme="dark")

    def opened(tab):
        track_fits(results, "second", ["mine"], is_live=True)
        run = project.runs()[1]["second/mine/0" if tab == "model-metrics" else "second/mine"]
        page.goto(f"{address}/#/experiments/1/runs/{run.info.run_id}/{tab}")
        return run

    monkeypatch.setattr(
        updates, "read_progress", lambda _: [Progress(0, time.time(), 30, False, {"loss": [(0, 2.0), (1, 1.0)]})]
    )
    assert opened("model-metrics").info.status == "RUNNING"
    page.get_by_text("loss", exact=True).first.wait_for()
    results.layout.fit_log("second", "mine").write_text("Stopped: no luck today\n")
    assert opened("artifacts/log.txt").info.status == "FAILED"
    page.get_by_text("no luck today").wait_for()


def test_each_methods_colour_shows_on_a_light_and_a_dark_ground():
    def luminance(colour):
        return np.dot([0.2126, 0.7152, 0.0722], np.power(to_rgb(colour), 2.2))

    for ground in ("#FFFFFF", "#11171C"):
        for colour in ON_ANY_GROUND:
            darker, lighter = sorted(map(luminance, (colour, ground)))
            assert (lighter + 0.05) / (darker + 0.05) > 2.1, colour

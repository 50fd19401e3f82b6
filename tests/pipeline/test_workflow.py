"""Real Snakemake runs on tiny data, in a folder whose path has spaces."""

import json
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from project import FITS, OWN_METHOD, assert_artifacts, fitted, jobs, snapshot, wait_for, warm_python

from cdlearn import InputError
from cdlearn.experiment.compose import compose
from cdlearn.experiment.records import read_fits
from cdlearn.workflow.messages import pack
from cdlearn.workflow.steps import setup

pytestmark = pytest.mark.workflow


def test_a_second_run_does_nothing_and_imports_no_library_of_the_jobs(undisturbed, tmp_path):
    client, runs = undisturbed.runs()
    stamps = {path: path.stat().st_mtime_ns for path in undisturbed.results.rglob("*.*") if path.name != ".lock"}
    output = undisturbed.run(PYTHONPROFILEIMPORTTIME="1")
    imported = set(re.findall(r"\| +(\w+)$", output, re.MULTILINE))
    assert imported & {"snakemake", "sklearn", "torch", "matplotlib", "mlflow"} == {"snakemake"}
    assert "Nothing to be done" in output
    assert "Results are in results/tiny" in output
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in stamps.items())
    assert len(undisturbed.runs()[1]) == len(runs) == 3 * len(FITS) + 1
    run = runs["first/mine/1"].data
    expected = undisturbed.scores().query("dataset == 'first' and method == 'mine' and seed == 1 and metric == 'kl'")
    assert (run.metrics["kl"], run.params["power"]) == (pytest.approx(expected["value"].item()), "1.0")
    assert {"data_sha256", "git_commit", "torch"} <= set(run.tags)
    assert_artifacts(client, runs)
    undisturbed.run(flags=["--report", tmp_path / "snakemake.html"])
    assert "cd_kl" in (tmp_path / "snakemake.html").read_text(encoding="utf-8")


def test_lint_and_early_checks(project):
    assert "good condition" in project.run(flags=["--lint"])
    output = project.run("+method.mine.pwer=2", fails=True)
    assert "no setting 'pwer'. Did you mean 'power'?" in output
    assert "Traceback" not in output
    assert "no setting 'pwer'" in project.run("+method.mine.pwer=2", flags=["-n"], fails=True)
    with project.entered(), pytest.raises(InputError, match=r"Cannot import absent\.f"):
        setup.check(pack([compose(["+metric.m={_target_:absent.f,higher_is_better:true}"]), []]))
    assert "--sdm conda is not supported" in project.run(flags=["--sdm", "conda"], fails=True)
    assert not (project.folder / "data").exists()


def test_a_first_run_replaces_no_file_of_the_users(project):
    project.results.mkdir(parents=True)
    (project.results / "scores.csv").write_text("mine")
    assert "did not write: results/tiny/scores.csv" in project.run(fails=True)
    assert (project.results / "scores.csv").read_text() == "mine"


def test_a_run_on_the_cpu_never_starts_the_card(varied):
    assert "Fitting mlp on first" in jobs((varied.folder / "output.txt").read_text(encoding="utf-8"))
    assert not (varied.folder / "card.log").exists()


def test_log_probabilities_are_remarked_on(varied):
    for path in (varied.folder / "output.txt", varied.results / "report.html"):
        text = " ".join(path.read_text(encoding="utf-8").split())
        assert re.findall(r"(\w+), on R&\S*D 50% first[^:]*: Its predictions look like log-prob", text) == ["logs"]


def test_the_pipelines_baselines_run_under_lightning_and_a_call_from_python_needs_no_torch(project, monkeypatch):
    from cdlearn.methods import _lightning

    trained, fit_with = [], _lightning.fit_with
    monkeypatch.setattr(_lightning, "fit_with", lambda *given: trained.append(given[1]) or fit_with(*given))
    target = "results/tiny/predictions/first/sa_bfgs.npz"
    for command in commands(project.run("methods=[sa_bfgs]", flags=[target, "-np"])).values():
        project.type_in(command)
    assert [module.losses for module in trained[-2:]] == [
        list(f.loss_curve) for f in read_fits(project.folder / target)
    ]
    program = "import cdlearn, sys; cdlearn.SABFGS().fit([[0], [1]], [[0.2, 0.8], [1, 0]]); print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", program], text=True).split()


def test_only_what_changed_is_refitted(moved):
    before = moved.scores()
    assert fitted(moved.score("method.mine.power=2")) == {"first/mine", "second/mine"}
    assert not moved.scores().equals(before)
    (moved.folder / "mine.py").write_text(OWN_METHOD + "EDITED = True")
    assert fitted(moved.run("method.mine.power=2", flags=["-n"])) == {"first/mine", "second/mine"}
    (moved.folder / "mine.py").write_text(f'"""Now with a docstring."""  # and a comment{OWN_METHOD}')
    data = next(moved.folder.glob("first*.csv"))
    pd.read_csv(data).replace({"a": {1: 2}}).to_csv(data, index=False)
    assert fitted(moved.run("method.mine.power=2", flags=["-n"])) == {"first/mine", "first/aa_knn"}


def test_more_seeds_leave_earlier_scores_unchanged(project):
    overrides = "datasets=[first]", "methods=[cdl_ld,aa_knn]", "protocol.name=fair", "protocol.anchors=3"
    typed = list(commands(project.run(*overrides, flags=["results/tiny/scores.csv", "-np"])).values())
    for command in typed:
        project.type_in(command)
    before = project.scores()
    for command in typed:
        if "--seeds" in command:
            command[command.index("--seeds") + 1] = "5"
        project.type_in(command)
    assert project.scores()["seed"].max() == 4
    pd.testing.assert_frame_equal(project.scores().query("seed < 2").reset_index(drop=True), before, check_exact=True)


COUNTING = """
import os
from mine import Mean

class Counting(Mean):
    def __init__(self, random_state):
        super().__init__()
        self.seed = random_state

    def fit(self, X, D):
        with open("fits.txt", "a") as fits:
            print(self.seed, file=fits)
        if os.environ.get("KILL_IN") == str(self.seed):
            os.kill(os.getpid(), 9)
        return super().fit(X, D)
"""


def test_a_finished_split_is_fitted_again_only_if_that_is_forced(project):
    (project.folder / "counting.py").write_text(COUNTING)
    overrides = "datasets=[first]", "methods=[aa_knn]", "+method.counting={_target_:counting.Counting}"
    fits, model = project.folder / "fits.txt", project.results / "models/first/aa_knn.cdl"
    project.score(*overrides, "seeds=3", KILL_IN="2", fails=True)
    before, saved = read_fits(project.results / "predictions/first/aa_knn.npz"), model.stat().st_mtime_ns
    project.score(*overrides, "seeds=4")
    assert fits.read_text().split() == list("012" + "23")
    after = read_fits(project.results / "predictions/first/aa_knn.npz")
    assert [fit.started for fit in after[:3]] == [fit.started for fit in before]
    assert (len(after), model.stat().st_mtime_ns) == (4, saved)
    model.unlink()
    forced = "results/tiny/predictions/first/counting.npz"
    project.run(*overrides, "seeds=4", flags=["results/tiny/scores.csv", "--forcerun", forced])
    assert fits.read_text().split() == list("012" + "23" + "0123")
    again = read_fits(project.results / "predictions/first/aa_knn.npz")
    assert [fit.started == earlier.started for fit, earlier in zip(again, after, strict=True)] == [False, *[True] * 3]
    assert model.exists()


SLOW_ON_TEXTS = """
import os, time, pytorch_lightning as pl, torch

class Slow(pl.LightningModule):
    def __init__(self, n_labels):
        super().__init__()
        self.head = torch.nn.Linear(1, n_labels)

    def forward(self, texts):
        return self.head(torch.tensor([[len(text) / 10] for text in texts])).softmax(dim=1)

    def on_train_epoch_start(self):
        with open("epochs.txt", "a") as epochs:
            print(self.current_epoch, file=epochs)
        if os.environ.get("KILL_IN") == str(self.current_epoch):
            os.kill(os.getpid(), 9)
        time.sleep(0.6 * (self.current_epoch == 1))

    def training_step(self, batch):
        return (self(batch[0]) - batch[1]).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)
"""


def test_a_network_on_texts_needs_no_encoder_and_goes_on_from_its_checkpoint(project):
    (project.folder / "slow.py").write_text(SLOW_ON_TEXTS)
    table = pd.DataFrame({"text": ["word " * n for n in range(1, 31)], "a": np.arange(30) % 5 + 1, "b": 3})
    table.to_csv(project.folder / "texts.csv", index=False)
    overrides = [
        "+dataset.texts={file:texts.csv,text:text,labels:[a,b],scale:[1,5],encoder:nowhere}",
        "+method.slow={_target_:slow.Slow,inputs:raw,trainer:{max_epochs:4}}",
        *("datasets=[]", "methods=[]", "references=[train_mean]", "protocol.name=standard", "seeds=1"),
    ]
    assert "has only features" in project.score(*overrides, "add_datasets=[first]", fails=True)
    project.score(*overrides, KILL_IN="2", fails=True)
    project.score(*overrides)
    assert (project.folder / "epochs.txt").read_text().split() == list("012" + "23")
    (fit,) = read_fits(project.results / "predictions/texts/slow.npz")
    assert (len(fit.loss_curve), list(project.results.glob("**/*.ckpt"))) == (4, [])


READING = """
import pathlib, runpy, sys
import tiny_library
from mine import Mean
sys.path.insert(0, "lib")

class Reading(Mean):
    def __init__(self, table):
        import helper
        script = runpy.run_path("lib/script.py")
        super().__init__(helper.POWER * script["POWER"] * float(pathlib.Path(table).read_text()))
"""


def test_a_result_is_stale_when_anything_that_it_imported_or_was_told_to_read_changes(project, tmp_path):
    site = tmp_path / "site"
    files = {
        project.folder / "reading.py": READING,
        project.folder / "lib/helper.py": "POWER = 1",
        project.folder / "lib/script.py": "POWER = 1",
        project.folder / "power.txt": "1",
        site / "tiny_library.py": "",
        site / "tiny_library-1.dist-info/INSTALLER": "pip",
        site / "tiny_library-1.dist-info/top_level.txt": "tiny_library",
        site / "tiny_library-1.dist-info/METADATA": "Name: tiny_library\nVersion: 1",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    overrides = "datasets=[first]", "+method.reading={_target_:reading.Reading,table:power.txt}"

    def due():
        return fitted(project.run(*overrides, flags=["-n"], PYTHONPATH=str(site)))

    project.score(*overrides, PYTHONPATH=str(site))
    before = project.scores()
    (project.folder / "lib/helper.py").write_text("POWER = 1  # a comment")
    assert due() == set()
    for path, text in files.items():
        if text.endswith("1"):
            path.write_text(text[:-1] + "2")
            assert due() == {"first/reading"}, path
            path.write_text(text)
    (project.folder / "lib/helper.py").write_text("POWER = 20")
    project.score(*overrides, PYTHONPATH=str(site))
    assert set(project.scores()[project.scores()["value"] != before["value"]]["method"]) == {"reading"}


REMEMBERING = """
import os
from mine import Mean
FITTED = []

class Remembering(Mean):
    def fit(self, X, D):
        FITTED.append(len(X))
        with open("fits.txt", "a") as fits:
            print(os.getpid(), len(FITTED), file=fits)
        return super().fit(X, D)
"""


def test_without_forks_a_worker_is_reused_and_meets_the_users_code_anew(project, undisturbed):
    (project.folder / "remembering.py").write_text(REMEMBERING)
    flags = ["results/tiny/scores.csv", "--cores", "1"]
    project.run("method.mine._target_=remembering.Remembering", flags=flags, CDLEARN_NO_FORK="1")
    processes, counts = np.loadtxt(project.folder / "fits.txt").T
    assert (len(set(processes)), list(counts)) == (1, [1, 2, 1, 2])
    pd.testing.assert_frame_equal(project.scores(), undisturbed.scores())


FAULTS = {
    "raise": "RuntimeError: it broke",
    "nans": "Mean predicted NaN",
    "segfault": "its process was ended by SIGSEGV",
    "exit3": "its process exited with status 3",
    "exit0": "its process exited with status 0 before the step had finished",
}


def test_failing_methods_are_named_and_hide_no_other(project, tmp_path):
    failing = [f"+method.{fault}_={{like:mine,fault:{fault}}}" for fault in FAULTS]
    output = project.run("datasets=[first]", "methods=[aa_knn]", *failing, fails=True)
    assert [path.name for path in project.results.glob("predictions/*/*")] == ["aa_knn.npz"]
    for fault, message in FAULTS.items():
        assert f"data set first, method {fault}_: {message}" in output
        assert f"Log: results/tiny/logs/fit/first/{fault}_.log" in output
    assert not (project.results / "scores.csv").exists()
    assert not (project.results / "tables").exists()
    assert "#/experiments/1/runs?" in output

    expected = dict.fromkeys(["first/aa_knn", "first/aa_knn/0", "first/aa_knn/1"], "FINISHED")
    expected |= {f"first/{fault}_": "FAILED" for fault in FAULTS}
    for _ in range(2):
        client, runs = project.runs()
        assert {name: run.info.status for name, run in runs.items()} == expected
        log = client.download_artifacts(runs["first/raise_"].info.run_id, "log.txt", tmp_path)
        assert "RuntimeError: it broke" in Path(log).read_text()
        client.delete_run(runs["first/raise_"].info.run_id)
        project.track()
    mended = "datasets=[first]", "methods=[aa_knn]", "+method.raise_={like:mine}"
    project.run(*mended, flags=["results/tiny/tracking/fits/first.logged"])
    after = project.runs()[1]
    assert [run.info.status for run in after.values()] == ["FINISHED"] * 6
    assert after["first/aa_knn/1"].info.run_id == runs["first/aa_knn/1"].info.run_id


def test_an_edit_during_the_run_is_never_taken_for_current(project):
    output = project.score("datasets=[first]", EDIT_AND_RESTORE="mine.py", fails=True)
    assert "mine.py was changed during the run" in output
    assert fitted(project.run("datasets=[first]", flags=["-n"])) == {"first/mine"}


def test_a_data_file_that_changed_after_the_start_is_refused(project):
    command = commands(project.run(flags=["-np"]))["data/processed/tiny/first.npz"]
    environment = os.environ | {"CDLEARN_STARTED": str(time.time() - 3600)}
    done = subprocess.run(command, cwd=project.folder, env=environment, capture_output=True, text=True)
    assert (done.returncode, "$(data).csv was changed during the run" in done.stderr) == (1, True)


def commands(output):
    """By log or output, each as its words, without the redirection."""
    lines = [shlex.split(line)[1:-3] for line in re.findall(r"python -Pm cdlearn.workflow .*", output)]
    return {words[-1] if "--out" in words else " ".join(words): [sys.executable, *words] for words in lines}


def test_looking_changes_nothing(project, moved):
    before = snapshot(project.folder)
    output = project.run(flags=["-np"])
    assert fitted(output) == FITS
    assert len(commands(output)) == len(jobs(output)) - 1
    assert max(len(shlex.join(words[1:])) for words in commands(output).values()) < 600
    assert snapshot(project.folder) == before

    before = snapshot(moved.folder)
    for flags in (["-nc1"], ["--lt"], ["--unlock"], ["--summary"], ["--rulegraph"]):
        moved.run("method.mine.power=2", flags=flags)
    assert snapshot(moved.folder) == before
    assert fitted(moved.run(flags=["-n"])) == set()


def test_one_table_is_a_target_and_its_commands_can_be_typed(project, undisturbed):
    assert fitted(project.run(flags=["results/tiny/tables/datasets.csv", "-n"])) == set()
    target = "results/tiny/tables/average_ranks.csv"
    output = project.run("datasets=[first]", flags=[target, "-np"])
    assert {job.split()[0] for job in jobs(output)} == {
        "Storing",
        "Constructing",
        "Splitting",
        "Fitting",
        "Scoring",
        "Ranking",
        "Writing",
    }
    for command in commands(output).values():
        project.type_in(command)
    assert {path.stem for path in project.results.glob("tables/*")} == {"average_ranks"}
    pd.testing.assert_frame_equal(project.scores(), undisturbed.scores().query("dataset == 'first'"))


def test_a_raw_file_is_a_target_and_is_never_lost(project, real):
    real("sjaffe")
    target = "data/raw/SJAFFE.mat"
    assert jobs(project.run(flags=[target], CDLEARN_MIRROR=str(real.folder))) == ["Fetching SJAFFE.mat"]
    project.run(flags=[target, "--force"])  # with no mirror and no network
    assert (project.folder / target).read_bytes() == (real.folder / "SJAFFE.mat").read_bytes()


def test_touch_forcerun_and_until(moved):
    (moved.folder / "mine.py").write_text(OWN_METHOD + "UNUSED = 1")
    with (moved.results / "tables/results.md").open("a") as table:
        table.write("my remark")
    assert fitted(moved.run(flags=["-n"])) == {"first/mine", "second/mine"}
    moved.run(flags=["--touch"])
    assert "Nothing to be done" in moved.run()
    assert (moved.results / "tables/results.md").read_text(encoding="utf-8").endswith("my remark")
    output = moved.run(flags=["--forcerun", "results/tiny/predictions/first/mine.npz", "--until", "score"])
    assert jobs(output) == ["Fitting mine on first", "Scoring the predictions"]


def test_results_of_unknown_origin_are_made_again(moved):
    shutil.rmtree(moved.folder / ".snakemake")
    assert fitted(moved.run("method.mine.power=2", flags=["-n"])) == FITS


def test_an_own_metric_needs_no_training_and_users_files_stay(moved):
    (moved.folder / "conf/metric").mkdir()
    (moved.folder / "conf/metric/gap.yaml").write_text(
        "_target_: gap.gap\ntitle: Gap & more\nhigher_is_better: false\nfactor: 2"
    )
    (moved.folder / "gap.py").write_text("def gap(a, b, factor):\n    return factor * abs(a - b).max(axis=1).mean()")
    own_files = [moved.results / "tables/notes.tex", moved.results / "figures/mine.png"]
    for path in own_files:
        path.write_text("mine")
    assert fitted(moved.run("add_metrics=[gap]", "statistics.metrics=[clark]")) == set()
    scores = moved.scores().pivot(index=["dataset", "method", "seed"], columns="metric", values="value")
    np.testing.assert_allclose(scores["gap"], 2 * scores["chebyshev"])
    ranks = pd.read_csv(moved.results / "tables/average_ranks.csv").groupby("metric")["average_rank"].agg(list)
    assert ranks["gap"] == ranks["chebyshev"]
    assert "Gap &amp; more" in (moved.results / "report.html").read_text(encoding="utf-8")
    assert moved.runs()[1]["first/mine/1"].data.metrics["gap"] == pytest.approx(scores.at[("first", "mine", 1), "gap"])
    assert {path.stem for path in moved.results.glob("figures/cd_*")} == {"cd_clark", "cd_gap"}
    assert [path.read_text() for path in own_files] == ["mine", "mine"]
    (moved.folder / "gap.py").write_text("def gap(a, b, factor):\n    return 7")
    assert fitted(moved.score("add_metrics=[gap]", "statistics.metrics=[clark]")) == set()
    assert set(moved.scores().query("metric == 'gap'")["value"]) == {7}


def test_a_sweep_fits_only_its_new_points_on_the_stored_splits(moved):
    output = moved.run("+sweep={method:mine,setting:power,values:[1.0,2]}")
    assert fitted(output) == {f"{name}/mine.power-{power}" for name in ("first", "second") for power in (1.0, 2)}
    table = pd.read_csv(moved.results / "tables/sweep.csv").set_index(["dataset", "value"])
    ordinary = moved.scores().query("dataset == 'second' and method == 'mine' and metric == 'kl'")["value"]
    assert list(table.loc[("second", 1), ["mean", "std"]]) == pytest.approx([ordinary.mean(), ordinary.std()])
    assert table.at[("second", 2), "mean"] != table.at[("second", 1), "mean"]
    assert set(moved.scores()["method"]) == {"mine", "aa_knn"}
    assert moved.runs()[1]["first/mine.power-2/0"].data.params["power"] == "2"
    output = moved.run("+sweep={method:mine,setting:power,values:[1.0,2,3]}", flags=["results/tiny/figures/sweep.png"])
    assert fitted(output) == {"first/mine.power-3", "second/mine.power-3"}
    assert "Did you mean 'power'" in moved.run("+sweep={method:mine,setting:pwer,values:[1]}", flags=["-n"], fails=True)


ADDITIONS = {
    "src/cdlearn/metrics.py": """
def one(truth, prediction):
    return 1.0
KNOWN_METRICS["one"] = METRICS["one"] = Metric(one, "One", higher_is_better=True)
""",
    "src/cdlearn/methods/flat.py": """
from cdlearn.methods.references import Uniform
class Flat(Uniform):
    pass
""",
    "src/cdlearn/__init__.pyi": "from cdlearn.methods.flat import Flat as Flat\n",
    "conf/method/flat.yaml": "_target_: cdlearn.Flat",
    "src/cdlearn/datasets/public/third.py": "from cdlearn.datasets.public.synthetic import synthetic_survey as third",
    "src/cdlearn/datasets/public/registry.py": 'KNOWN_DATASETS["third"] = KnownDataset("Third", "public.third:third")',
    "conf/protocol/oracle.yaml": "_target_: cdlearn.experiment.protocols.oracle.Oracle",
    "src/cdlearn/experiment/protocols/oracle.py": """
from cdlearn._utils.arrays import with_background
from cdlearn.experiment.protocols.fair import FairProtocol
class Oracle(FairProtocol):
    def complete(self, D, true_background, anchor_mean, seed):
        return with_background(D, true_background)
    def describe_completion(self):
        return "the truth"
    def caption(self, baselines):
        return "An oracle helps."
""",
}


def test_each_kind_of_addition_is_small_and_refits_nothing_else(moved, tmp_path):
    moved.copy_the_checkout(tmp_path / "checkout")
    for name, text in ADDITIONS.items():
        with (moved.home / name).open("a") as source:
            source.write(text)
    catalogue = moved.home / "src/cdlearn/comparison/contents.py"
    line = 'figure("again", "comparison.diagrams:average_ranks"),'
    catalogue.write_text(catalogue.read_text().replace('"Ranks": [', f'"Ranks": [{line}'))
    overrides = "add_methods=[flat]", "add_datasets=[third]", "protocol.name=oracle"
    targets = ["results/tiny/figures/again.png", "results/tiny/tables/more_results.md"]
    output = moved.run(*overrides, flags=targets, PYTHONPATH=str(moved.home / "src"))
    assert fitted(output) == {"first/flat", "second/flat", "third/flat", "third/mine", "third/aa_knn"}
    assert moved.scores().query("metric == 'background_mae' and method == 'mine'")["value"].max() == 0
    table = (moved.results / "tables/more_results.md").read_text(encoding="utf-8")
    assert ("One ↑" in table, "An oracle helps." in table) == (True, True)


@pytest.fixture(params=["forks", "new programs", "no server"])
def either_way(request, tmp_path):
    """The environment of a run as on Linux, as on macOS, and where the server's address would be too long."""
    (deep := tmp_path / ("folder" * 20)).mkdir()
    return {"forks": {}, "new programs": {"CDLEARN_NO_FORK": "1"}, "no server": {"TMPDIR": str(deep)}}[request.param]


def test_a_hanging_job_is_visible_and_ends_with_the_run(project, either_way):
    process = project.start("datasets=[first]", "methods=[mine]", FAULT="hang", **either_way)
    try:
        wait_for(lambda: any(project.folder.glob("hanging-*")), process)
        job = psutil.Process(int(next(project.folder.glob("hanging-*")).name.split("-")[1]))
        process.kill()
        with suppress(psutil.NoSuchProcess):
            wait_for(lambda: job.status() == psutil.STATUS_ZOMBIE, seconds=10)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert "Fitting mine on first" in process.communicate()[0]
    assert "ended by SIGSEGV" in project.score("datasets=[first]", FAULT="segfault", fails=True, **either_way)
    assert (project.results / "predictions/first/aa_knn.npz").exists()


def test_killed_again_and_again(project, undisturbed):
    (project.folder / "mlflow.db").unlink()

    def kill_when(pattern, meanwhile=None, **environment):
        process = project.start(**environment)
        try:
            wait_for(lambda: any(project.folder.glob(pattern)), process)
            if meanwhile:
                meanwhile()
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

    def second_run_is_refused():
        assert "already running" in project.run(fails=True)

    kill_when("data/processed/tiny/*.npz")
    kill_when("hanging-*", second_run_is_refused, FAULT="hang")
    kill_when(".partial-*mlflow.db")
    kill_when("results/tiny/tables/results.csv")
    finished = {path: path.stat().st_mtime_ns for path in project.results.glob("predictions/*/*.npz")}
    kill_when("mlartifacts/tiny/*/artifacts/*")
    assert fitted(project.run()) == set()
    assert len(finished) == len(FITS)
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in finished.items())
    pd.testing.assert_frame_equal(project.scores(), undisturbed.scores(), check_exact=True)
    client, runs = project.runs()
    assert [run.info.status for run in runs.values()] == ["FINISHED"] * 13
    assert_artifacts(client, runs)


def test_damaged_outputs_are_made_again_as_the_dry_run_says(moved, undisturbed):
    (moved.results / "figures/cd_kl.pdf").unlink()
    assert "Drawing the figure cd_kl" in jobs(moved.run(flags=["-n"]))
    for name in ("predictions/first/mine.npz", "scores.csv"):
        os.truncate(moved.results / name, 200)
    planned, output = moved.run(flags=["-n"]), moved.run()
    assert jobs(planned) == jobs(output)
    assert fitted(output) == {"first/mine"}
    pd.testing.assert_frame_equal(moved.scores(), undisturbed.scores())


def test_only_whole_results_are_published(moved):
    def publish():
        command = [warm_python(), "-m", "cdlearn.benchmark.publish"]
        return subprocess.run(command, cwd=moved.folder, capture_output=True, text=True)

    scores, published = (moved.results / "scores.csv").read_bytes(), moved.folder / "results/published/tiny"
    (moved.results / "tables/mine.csv").write_text("private")
    assert publish().returncode == 0
    assert {path.name for path in published.glob("*")} == {
        "report.html",
        "scores.csv",
        "experiment.json",
        "tables",
        "figures",
    }
    assert {path.suffix for path in published.glob("*/*")} == {".csv", ".png"}
    assert not (published / "tables/mine.csv").exists()
    moved.run("method.mine.power=2", flags=["results/tiny/predictions/first/mine.npz"])
    assert "its report is older" in publish().stdout
    os.truncate(moved.results / "scores.csv", 200)
    refused = publish()
    assert (refused.returncode, "its files have changed" in refused.stdout) == (1, True)
    assert (published / "scores.csv").read_bytes() == scores


def test_a_job_that_cannot_write_its_output_fails(moved):
    """A limit on file size stands in for a full disk."""
    command = commands(moved.run("method.mine.power=2", flags=["-np"]))["results/tiny/predictions/first/mine.npz"]
    (moved.results / "predictions/first/mine.npz").unlink()
    done = subprocess.run(
        command,
        cwd=moved.folder,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert (done.returncode, b"File too large" in done.stderr) == (1, True)
    assert [path.name for path in moved.results.glob("predictions/first/*")] == ["aa_knn.npz"]


def test_two_experiments_at_once_and_a_missing_data_set(project):
    (project.folder / "mlflow.db").unlink()
    # Only a built-in experiment goes on without some of its data sets.
    other = "experiment=audit", "name=other", "add_datasets=[first,second]", "references=[]", "methods=[mine,aa_knn]"
    processes = [
        project.start(real=False),
        project.start(*other, "sections=[]", "seeds=2", "statistics.metrics=[kl]", real=False),
    ]
    outputs = [process.communicate(timeout=300)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert len(project.runs()[1]) == len(project.runs(name="other")[1]) == 13
    for path in Path(project.folder, "results/other/tables").glob("[!.]*"):
        assert path.name == "all_tables.tex" or re.search(
            r"missing.*SJA\\?_c", path.read_text(encoding="utf-8"), re.DOTALL
        ), path


def test_no_library_is_taken_for_the_users_code(undisturbed):
    """A worker that has met the user's code is not used again, which doubles the time of small jobs."""
    noted = json.loads((undisturbed.folder / ".snakemake/imports/data/processed/tiny/first.npz").read_bytes())
    assert "chardet" in noted and [name for name in noted if "/" in name] == []

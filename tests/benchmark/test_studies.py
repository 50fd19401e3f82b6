"""Ablations, robustness, sweeps, reused scores, `try`, `list` and archives."""

import getpass
import io
import json
import re
import shutil
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from project import Project, fitted
from scipy import stats
from sklearn.model_selection import KFold

import cdlearn
from cdlearn import InputError
from cdlearn._utils import distances
from cdlearn._utils.splitting import Split, holdout
from cdlearn.benchmark import code_digest, probe, reuse
from cdlearn.benchmark.archive import without_paths
from cdlearn.benchmark.publish import publish
from cdlearn.cli.experiments import try_
from cdlearn.datasets.dataset import read_dataset, write_dataset
from cdlearn.experiment.compose import compose
from cdlearn.experiment.exhibits import section, sources
from cdlearn.experiment.records import read_fits, read_splits, write_splits
from cdlearn.experiment.results import Results
from cdlearn.experiment.settings import Experiment
from cdlearn.methods import base
from cdlearn.render import bibliography
from cdlearn.training import tuning, views
from cdlearn.training.fitting import fit_one
from cdlearn.training.specification import FitJob, MethodSpec
from cdlearn.training.views import Damage, TrainingView
from cdlearn.workflow.steps import setup, training

MAIN = [
    "name=ldl",
    "protocol.name=standard",
    "folds=3",
    "seeds=1",
    "keep_models=none",
    "add_metrics=[mu,spearman,kendall]",
    "statistics.control=mine",
]
STUDIES = [
    "+ablation={method:mine,variants:{flat:{power:0},same:{fault:none}}}",
    "+robustness={noise:[0,0.2],missing:[0.3],fraction:[0.5,1],methods:[mine],datasets:[first]}",
    "+sweeps.k={method:aa_knn,datasets:[second],grid:{n_neighbors:[1,9],scaling:[none]}}",
]
BENCHMARK = probe.published_experiment()
MASKED = """
import numpy as np

class Masked:
    seen = []

    def __init__(self, power=1.0, stops=False):
        self.power, self.stops = power, stops

    def fit(self, X, D, mask=None):
        self.seen.append((D, mask))
        if self.stops:
            breakpoint()
        self.mean = D.mean(axis=0) ** (1 / self.power)

    def predict(self, X):
        return np.tile(self.mean / self.mean.sum(), (len(X), 1))
"""


def clean_view(n_rows=4000):
    D = np.random.default_rng(0).dirichlet([40, 40, 40, 40], n_rows)
    return TrainingView(np.zeros((n_rows, 1)), D, np.full(n_rows, np.nan), None, None, has_background=False)


def test_noise_has_the_stated_spread():
    view = clean_view()
    change = Damage(noise=0.02).applied_to(view, seed=0).D - view.D
    # Away from the edges, the projection takes each row's mean off four independent draws.
    assert change.std() == pytest.approx(0.02 * np.sqrt(3 / 4), rel=0.03)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.floats(0, 1), st.floats(0.01, 0.95), st.floats(0.01, 1), st.integers(0, 99))
def test_damage_gives_distributions_and_higher_levels_hold_lower_ones(noise, missing, fraction, seed):
    view = clean_view(50)
    less, more = (Damage(noise, level).applied_to(view, seed) for level in (missing / 2, missing))
    np.testing.assert_allclose(more.D.sum(axis=1), 1)
    assert more.D.min() >= 0
    assert (np.isnan(less.incomplete) <= np.isnan(more.incomplete)).all()
    split = Split(np.arange(40), np.arange(40, 50))
    fewer, some = (Damage(fraction=level).thinned(split, seed) for level in (fraction / 2, fraction))
    assert set(fewer.train) <= set(some.train) <= set(split.train)
    assert len(some.train) == pytest.approx(40 * fraction, abs=1)
    assert some.test is split.test


@pytest.fixture
def masked(tmp_path, monkeypatch):
    """A working folder with a method of one's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "masked", raising=False)
    Path("masked.py").write_text(MASKED)
    Path("conf/method").mkdir(parents=True)
    Path("conf/method/mine.yaml").write_text("_target_: masked.Masked\npower: {tune: [1.0, 0.1, 0.05]}\nstops: false")
    # These remember the folder of the first test that asked.
    code_digest.source_file.cache_clear()
    code_digest._own_package.cache_clear()


def test_tuning_and_the_final_fit_get_the_mask_and_no_missing_degree(masked):
    view = clean_view()
    spec = MethodSpec({"_target_": "masked.Masked", "power": {"tune": [1.0, 9.0]}})
    fit_one(spec, Damage(missing=0.3).applied_to(view, 0), 0)
    fit_one(spec, view, 0)
    *trials, (D, mask) = (seen := sys.modules["masked"].Masked.seen)[:3]
    assert mask.mean() == pytest.approx(0.3, abs=0.02)
    np.testing.assert_array_equal(D, np.where(mask, 0, view.D))
    assert [(len(D), ((D == 0) == mask).all()) for D, mask in trials] == [(3200, True)] * 2
    assert [mask for _, mask in seen[3:]] == [None] * 3


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+ablation={method:nobody,variants:{a:{x:1}}}", "Unknown method 'nobody'"),
        ("+ablation={method:ldllc,variants:{full:{ridge:1}}}", "always in the table"),
        ("+ablation={method:ldllc,variants:{a:{ridge:1}},datasets:[movie]}", "ablation.datasets names 'movie'"),
        ("+robustness={missing:[30]}", "robustness.missing"),
        ("+robustness={fraction:[0]}", "robustness.fraction"),
        ("+robustness={methods:[ldllc]}", "needs the levels"),
        ("+sweeps.a={method:ldllc,grid:{a:[1],b:[1],c:[1]}}", "sweeps.a.grid"),
        ("convergence.methods=[gp]", "convergence.methods names 'gp'"),
        ("reuse=yes", "reuse"),
    ],
)
@pytest.mark.slow
def test_bad_studies_are_refused(override, message):
    with pytest.raises(InputError, match=message):
        compose(["experiment=demo", override])


@pytest.mark.slow
def test_own_methods_and_metrics_win_over_new_built_in_ones(masked):
    Path("conf/method/ldl_dpa.yaml").write_text("_target_: cdlearn.methods.pyldl.PyLDL\nalgorithm: LDL_DPA")
    Path("conf/metric").mkdir()
    Path("conf/metric/spearman.yaml").write_text(
        "_target_: sklearn.metrics.mean_squared_error\nhigher_is_better: false"
    )
    experiment = Experiment.from_config(compose(["experiment=ldl"]))
    method = experiment.methods["ldl_dpa"]
    assert (method.spec.title, list(method.spec.settings)) == ("LDL-DPA", ["_target_", "algorithm"])
    assert section.of_method(method) == "pyldl"
    assert [metric.id for metric in experiment.user_metrics] == ["spearman"]


def test_every_citation_has_an_entry():
    keys = {*sources._OF_CLASSES.values(), *sources._OF_DATASETS.values(), *sources.OF_METRICS.values()}
    keys |= {key for cited in sources.OF_TESTS.values() for key in cited}
    assert set(re.findall(r"@\w+\{(\w+),", bibliography.bibtex([bibliography.cite(*keys)]))) == keys
    for name in (*sources._OF_CLASSES, *sources._DEPARTURES, *sources._OWN_DESIGNS):
        assert isinstance(resolve_name(f"cdlearn.{name}"), type)
    assert set(sources._OF_CLASSES) - {*sources._DEPARTURES, *sources._OWN_DESIGNS} == {"methods.pyldl.PyLDL"}


def test_the_section_says_what_is_a_re_implementation():
    said = sources.on_implementations(
        Experiment.from_config(compose(["experiment=ldl", "methods=[gp,ldl_dvs,delta_ldl]"]))
    )
    assert "For LDL-DVS and δ-LDL we use cdlearn's re-implementation" in said
    assert "LDL-DVS and δ-LDL have L-BFGS and a ridge penalty" in said
    assert "On 11 of the 19 data sets" in said


@pytest.mark.slow
def test_try_shows_trials_and_scores_and_writes_nothing(masked, cli):
    printed = cli("try", "mine", "synthetic_faces", "--fold", 2)
    assert re.findall(r"Trial \d: validation KL [\d.]+ with (.*)", printed) == ["power=1.0", "power=0.1", "power=0.05"]
    D = cdlearn.datasets.load("synthetic_faces").D
    train, test = list(KFold(10, shuffle=True, random_state=0).split(D))[2]
    assert f"{stats.entropy(D[test], D[train].mean(axis=0), axis=1).mean():.4f}" in printed
    assert not Path("results").exists()
    assert "0 to 9" in cli("try", "mine", "synthetic_faces", "--fold", 10, fails=True)
    assert "Did you mean 'mine'" in cli("try", "mien", "synthetic_faces", fails=True)


@pytest.mark.slow
def test_try_opens_the_debugger_at_the_users_line(masked, capsys, monkeypatch):
    monkeypatch.setattr("pdb.post_mortem", lambda trace: stopped.append(trace))
    stopped = []
    with pytest.raises(SystemExit):
        try_("mine", "synthetic_faces", ["method.mine.power=0"], pdb=True)
    assert re.search(r'masked.py", line 14, in fit\n.*\n?.*\nZeroDivisionError', capsys.readouterr().err)
    assert len(stopped) == 1


@pytest.mark.slow
def test_list(masked, cli):
    Path("conf/method/broken.yaml").write_text("a: [")
    everything = cli("list")
    assert re.search(r"mine +mine +masked.Masked +power", everything)
    assert all(word in everything for word in ("has a fault", "yeast_alpha", "kendall", "The standard benchmark"))
    assert "results/demo/tables/ablation.tex" in cli(
        "list", "tables", "experiment=demo", "+ablation={method:ldllc,variants:{a:{ridge:1}}}"
    )
    assert "Did you mean 'methods'" in cli("list", "method", fails=True)


@pytest.mark.slow
def test_run_hands_targets_and_options_to_snakemake(cli, monkeypatch):
    commands = []
    monkeypatch.setattr("os.execv", lambda program, command: commands.append(command))
    cli("run", "tables/results.tex", "experiment=demo", "score", "--", "--forcerun", "fit")
    cli("run", "--", "experiment=demo")
    assert commands[0][3:5] == ["results/demo/tables/results.tex", "score"]
    assert commands[0][-4:] == ["--forcerun", "fit", "--config", 'hydra=["experiment=demo"]']
    assert commands[1][-1] == commands[0][-1]
    assert "without --config" in cli("run", "--", "--config", "seeds=3", fails=True)
    cli("run", "--dry-run")
    assert "reason" in commands[2]  # which would list every input of a job in one line
    monkeypatch.setattr(sys, "platform", "win32")
    assert "WSL" in cli("run", fails=True)


@pytest.mark.workflow
def test_a_run_passes_over_a_breakpoint_and_names_the_line_that_failed(project):
    (project.folder / "masked.py").write_text(MASKED)
    methods = ["+method.stops={_target_:masked.Masked,stops:true}", "+method.fails={_target_:masked.Masked,power:0}"]
    output = project.score("datasets=[first]", "methods=[]", *methods, fails=True)
    assert re.findall(r"FAILED: .* method (\w+): (\w+).*\((.*)\)", output) == [
        ("fails", "ZeroDivisionError", "at masked.py:14, in fit")
    ]
    assert "breakpoint() at masked.py:13" in (project.results / "logs/fit/first/stops.log").read_text()


@pytest.fixture(scope="module")
def studied(once, empty_store):
    """A finished comparison, to which the studies were then added. One data set has an absolute path."""

    def run(folder):
        project = Project.create(folder)
        shutil.copy(empty_store, folder)
        file = shutil.copy(next(folder.glob("second*.csv")), folder / "plain.csv")
        (folder / "conf/dataset/second.yaml").write_text(f"file: {file}\nlabels: [a, b, c]\nscale: [1, 5]")
        project.run(*MAIN, flags=["results/ldl/scores.csv"])
        shutil.copy(folder / "results/ldl/scores.csv", folder / "before.csv")
        (folder / "output.txt").write_text(project.run(*MAIN, *STUDIES), encoding="utf-8")

    return Project(once("studied", run))


@pytest.mark.workflow
def test_studies_fit_only_their_variants_and_leave_the_main_tables_alone(studied):
    damaged = [f"first/mine.training-{level}" for level in ("noise-0.2", "missing-0.3", "fraction-0.5")]
    swept = [f"second/aa_knn.n_neighbors-{k}.scaling-none" for k in (1, 9)]
    ablated = [f"{name}/mine.ablation-{variant}" for name in ("first", "second") for variant in ("flat", "same")]
    assert fitted((studied.folder / "output.txt").read_text(encoding="utf-8")) == {*damaged, *swept, *ablated}
    assert (studied.folder / "results/ldl/scores.csv").read_bytes() == (studied.folder / "before.csv").read_bytes()
    assert {*damaged, *swept, *ablated} <= set(studied.runs(name="ldl")[1])


@pytest.mark.workflow
def test_the_studies_scores_are_of_clean_test_rows(studied):
    results = studied.folder / "results/ldl"
    D = read_dataset(studied.folder / "data/processed/ldl/first.npz").D
    splits = read_splits(results / "splits/first.csv")

    def mean_kl(predictions):
        pairs = zip(splits, predictions, strict=True)
        return np.mean([stats.entropy(D[split.test], P, axis=1).mean() for split, P in pairs])

    full = mean_kl([D[split.train].mean(axis=0) for split in splits])
    ablation = pd.read_csv(results / "tables/ablation.csv").query("dataset == 'first' and metric == 'kl'")
    assert dict(ablation[["variant", "mean"]].to_numpy()) == pytest.approx(
        {"full": full, "same": full, "flat": mean_kl([np.ones(3)] * 3)}
    )
    assert "‘mine’ and ‘same’ made the same predictions" in (results / "tables/ablation.md").read_text(encoding="utf-8")
    robustness = (
        pd.read_csv(results / "tables/robustness.csv").query("metric == 'kl'").set_index(["damage", "level"])["mean"]
    )
    noisy = mean_kl([fit.prediction for fit in read_fits(results / "predictions/first/mine.training-noise-0.2.npz")])
    assert list(robustness["noise"]) == pytest.approx([full, noisy])
    assert robustness.nunique() == 4
    trials = pd.read_csv(results / "trials.csv").query("dataset == 'first' and seed == 0")
    best = json.loads(trials.loc[trials["validation_kl"].idxmin(), "settings"])
    assert best.items() <= read_fits(results / "predictions/first/aa_knn.npz")[0].settings.items()
    for name in ("robustness_noise", "robustness_missing", "robustness_fraction", "sweep_k", "convergence"):
        assert Image.open(results / f"figures/{name}.png").width / 150 < 3.4  # inches


@pytest.mark.workflow
def test_an_archive_gives_the_same_tables_elsewhere_and_names_no_place(studied, cli, tmp_path, monkeypatch):
    with studied.entered():
        cli("archive", "ldl", "--out", tmp_path / "a.zip")
        (tmp_path / "mine.zip").write_text("not ours")
        assert "--force" in cli("archive", "ldl", "--out", tmp_path / "mine.zip", fails=True)
    with zipfile.ZipFile("a.zip") as archive:
        archive.extractall("unpacked")
        assert archive.read("source/mine.py") == (studied.folder / "mine.py").read_bytes()
        for name in archive.namelist():
            assert studied.folder.parent.name.encode() not in archive.read(name)
            assert f"/{getpass.getuser()}/".encode() not in archive.read(name)
    monkeypatch.setitem(sys.modules, "mine", None)  # importing it would fail
    cli("tables", "unpacked", "--out", "again")
    original = studied.folder / "results/ldl"
    said = (original / "experiments_section.tex").read_text(encoding="utf-8")
    clean, noisy = pd.read_csv(original / "tables/robustness.csv").query("damage == 'noise' and metric == 'kl'")["mean"]
    assert f"from 0 to 0.2, the KL of mine goes from {clean:.4f} to {noisy:.4f}" in said
    assert "power = 1.0" in said and f"NumPy {np.__version__}" in said
    for path in [*original.glob("tables/*"), *original.glob("*.tex"), original / "references.bib"]:
        assert (Path("again") / path.relative_to(original)).read_bytes() == path.read_bytes(), path.name
    Path("again/tables/results.tex").write_text("edited")
    assert "--force" in cli("tables", "unpacked", "--out", "again", fails=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("changed by file=/home/ann/my/data.csv seeds=3", "changed by file=data.csv seeds=3"),
        (r"C:\Users\ann\data.csv, and ../../ann/b.csv", "data.csv, and b.csv"),
        ("from /home/ann smith/my data.csv", "from my data.csv"),
        ("5/2/1, 1 / (labels + 1), facebook/dinov2-small, https://example.org/a/b", None),
        ("Ours /w/o attn", None),
    ],
)
def test_paths_are_cut_and_other_text_is_kept(text, expected):
    assert without_paths({"a": [text]}, ["/home/ann smith/my data.csv"]) == {"a": [expected or text]}


@pytest.mark.workflow
@pytest.mark.parametrize("change", [None, "setting", "order", "data", "splits", "behaviour"])
def test_scores_are_reused_only_for_the_same_fit(studied, tmp_path, monkeypatch, change):
    project = Project(shutil.copytree(studied.folder, tmp_path / "copy"))
    monkeypatch.setattr(reuse, "workflow_home", lambda: project.folder)
    with project.entered():
        results = Results.finished("ldl")
        publish(results.experiment)
        layout = results.layout
        data, splits = results.data("first"), results.splits("first")
        method = dict(results.experiment.methods["aa_knn"].settings_on("first"))
        if change == "setting":
            method["scaling"] = "standard"
        if change == "order":  # of the search
            method = dict(reversed(method.items()))
        if change == "data":
            write_dataset(replace(data, X=data.X + 1e-9), layout.dataset("first"))
        if change == "splits":
            write_splits(splits[::-1], len(data.X), layout.splits("first"))
        if change == "behaviour":
            monkeypatch.setattr(base, "fit_scaling", lambda X, scaling: (X.mean(axis=0), X.var(axis=0) + 1))
        (finding,) = setup.probe("aa_knn", layout.probe("aa_knn"))
        view = "cdlearn.training.views:training_view"
        out = layout.predictions("first", "aa_knn")
        job = FitJob("ldl", "first", "aa_knn", method, view, anchors=0, reuses=True, probe=str(finding))
        training.fit(layout.dataset("first"), layout.splits("first"), json.dumps(job._asdict()), out)
        again = Results.finished("ldl")
        assert again.is_reused("first", "aa_knn") == (change is None)
        if change is None:
            expected = results.scores.query("dataset == 'first' and method == 'aa_knn'")
            pd.testing.assert_frame_equal(
                again.score(["first"], ["aa_knn"]), expected.reset_index(drop=True), check_dtype=False
            )


@pytest.mark.slow
def test_the_benchmarks_settings_are_the_published_ones():
    experiment = Experiment.from_config(compose(["experiment=ldl"]))
    assert probe.may_reuse(experiment)
    assert not probe.may_reuse(Experiment.from_config(compose(["experiment=ldl", "protocol.name=fair"])))
    for name, method in experiment.methods.items():
        for dataset in experiment.datasets:
            published = reuse.fits_of(method.spec.on_dataset(dataset)).values()
            assert (dataset, name) in [(fit.dataset, fit.method) for fit in published]


@pytest.mark.slow
@pytest.mark.parametrize("method", BENCHMARK.design.methods)
def test_each_method_behaves_as_it_was_published(method):
    """If this fails, undo the change, or run `experiment=ldl` and `make publish`."""
    assert probe.difference(method) == ""


@pytest.mark.slow
@pytest.mark.parametrize("part", ["one scaling", "tuner", "metric", "protocol"])
def test_the_probe_notices_a_change_in_shared_code(monkeypatch, part):
    scale, view = base.fit_scaling, views.training_view
    if part == "one scaling":
        monkeypatch.setattr(base, "fit_scaling", lambda X, scaling: scale(X, "standard"))
    if part == "tuner":
        monkeypatch.setattr(tuning, "validation_split", lambda n_rows, seed, groups: holdout(n_rows, seed, 0.25))
    if part == "metric":
        monkeypatch.setattr(distances, "_TINY", 1e-3)
    if part == "protocol":
        noisy = staticmethod(lambda *given, **more: Damage(noise=0.01).applied_to(view(*given, **more), 0))
        monkeypatch.setattr(type(BENCHMARK.protocol), "training_view", noisy)
    assert probe.difference("sa_bfgs").startswith("In the probe")


@pytest.mark.workflow
def test_a_run_reuses_scores_after_a_rename_and_not_after_a_change(project, real, tmp_path):
    real("painting")
    project.copy_the_checkout(tmp_path / "checkout")
    shutil.copytree(reuse.published_layout().root, project.home / "results/published/ldl")
    source = project.home / "src/cdlearn/features/scaling.py"
    environment = {"PYTHONPATH": str(project.home / "src"), "CDLEARN_MIRROR": str(real.folder)}
    settings = "experiment=ldl", "name=tiny", "reuse=published", "datasets=[painting]", "methods=[aa_knn]"
    for old, new, is_reused in (("spread", "deviation", True), ("X.std(axis=0)", "X.var(axis=0)", False)):
        source.write_text(source.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
        assert "Probing aa_knn" in project.score(*settings, **environment)
        assert bool(read_fits(project.results / "predictions/painting/aa_knn.npz")[0].reused_scores) == is_reused


@pytest.mark.slow
@pytest.mark.parametrize(("method", "title"), [("aa_knn", "AA-kNN"), ("ldl_dpa", "LDL-DPA"), ("cdl_ld", "CDL-LD")])
def test_a_fit_made_now_scores_as_the_published_one(real, cli, monkeypatch, method, title):
    real("painting")
    monkeypatch.setenv("CDLEARN_MIRROR", str(real.folder))
    now, published = sorted(re.findall(rf"^(> )?{title} +(\d.*)", cli("try", method, "painting"), re.MULTILINE))
    assert np.loadtxt(io.StringIO(now[1])) == pytest.approx(np.loadtxt(io.StringIO(published[1])), abs=2e-4)


@pytest.mark.workflow
@pytest.mark.parametrize("name", ["paper", "ratings"])
def test_the_published_tables_follow_from_the_published_scores(cli, name):
    folder = reuse.published_layout().root.with_name(name)
    assert "datasets" in cli("tables", folder, "--out", "again")
    for table in ("results", "average_ranks", "friedman"):
        pd.testing.assert_frame_equal(*(pd.read_csv(root / f"tables/{table}.csv") for root in (Path("again"), folder)))

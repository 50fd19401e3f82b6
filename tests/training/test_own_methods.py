"""A user's method is run as it was written, or is refused; and what is recorded about it is true."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from scipy.special import log_softmax

from cdlearn import CDLLD, AnchoredCDL, GaussianProcessLDL, InputError, datasets
from cdlearn._utils.splitting import holdout
from cdlearn.benchmark.preflight import check_code
from cdlearn.errors import ProjectionWarning
from cdlearn.experiment.compose import compose
from cdlearn.experiment.records import project_commit
from cdlearn.experiment.settings import Experiment
from cdlearn.methods.adapters.foreign import projected
from cdlearn.model.fitting import specify
from cdlearn.paper.inferred import search
from cdlearn.training.fitting import fit_all
from cdlearn.training.observing import timed
from cdlearn.training.specification import MethodSpec
from cdlearn.training.views import TrainingView

pytestmark = pytest.mark.filterwarnings("ignore::cdlearn.BackgroundWarning")


class Contrary(CDLLD):
    """It learns the labels in reverse order."""

    def fit(self, X, D):
        return super().fit(X, D[:, ::-1])


class Clashing:
    def __init__(self, anchors=3, resources=None, title=""):
        self.resources = resources

    def fit(self, X, D):
        return self

    def predict(self, X):
        return X


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("conf/method").mkdir(parents=True)


@pytest.mark.parametrize("decay", [0.01, {"tune": [1e3, 0.01], "jointly": True}])
def test_a_subclass_is_trained_by_its_own_fit(toy, decay, monkeypatch):
    X, D = toy
    monkeypatch.setattr(CDLLD, "_fit_stack", lambda *_: pytest.fail("its own fit was passed over"))
    spec = MethodSpec({"_target_": f"{__name__}.Contrary", "weight_decay": decay})
    for seed, fit in enumerate(fit_all(spec, lambda _: TrainingView(X, D, np.full(60, np.nan), None, None), [0, 1])):
        expected = CDLLD(weight_decay=fit.estimator.wrapped.weight_decay, random_state=seed).fit(X, D[:, ::-1])
        np.testing.assert_allclose(fit.estimator.predict(X), expected.predict(X))


def test_so_is_it_in_the_search_for_a_decay(toy):
    data, split = datasets.from_ratings(toy[0], 5 * toy[1], (0, 5)), holdout(60, 0)
    found = search(data, [split], {"_target_": f"{__name__}.Contrary", "epochs": 3}, None)
    alone = Contrary(epochs=3, weight_decay=found.tuned_decays[0], random_state=0)
    alone.fit(data.X[split.train], data.D[split.train])
    np.testing.assert_allclose(found.tuned[0], alone.predict_concentration(data.X[split.test]))


def test_and_as_the_regressor_of_an_anchored_model(toy):
    class Marked(GaussianProcessLDL):
        def fit(self, X, D):
            self.was_called = True
            return super().fit(X, D)

    model = AnchoredCDL(regressor=Marked(n_steps=1)).fit(*toy, background=np.linspace(0.2, 0.6, 60))
    assert model.regressor_.was_called
    with pytest.raises(InputError, match="regressor is Marked"):
        model.predict_interval(toy[0])


@pytest.mark.parametrize("line", ["anchors: 7", "title: Mine", "resources: {gpu: 1}"])
@pytest.mark.slow
def test_a_reserved_key_that_the_class_takes_too_is_refused(line):
    Path("conf/method/mine.yaml").write_text(f"_target_: {__name__}.Clashing\n{line}")
    experiment = Experiment.from_config(compose(["methods=[mine]"]))
    refusal = f"`{line.partition(':')[0]}` is a key that cdlearn reads itself"
    with pytest.raises(InputError, match=refusal):
        check_code(experiment, experiment.methods, [("sja_c", "mine")])
    with pytest.raises(InputError, match=refusal):
        specify("mine")


def test_resources_that_are_no_jobs_reach_the_class():
    Path("conf/method/mine.yaml").write_text(f"_target_: {__name__}.Clashing\nresources: {{lexicon: words.txt}}")
    assert specify("mine").build(0).resources == {"lexicon": "words.txt"}
    with pytest.raises(InputError, match="'memory' was unexpected"):
        compose(["+method.cdl_ld.resources={gpu:1,memory:2}"])


@pytest.mark.parametrize("kind", ["method", "dataset", "metric"])
@pytest.mark.parametrize("text", ["lr: ${optim.lr}", "lr: ???", "- a list", "a: [", "a: ${", "title: 3", "é: \udce9"])
@pytest.mark.slow
def test_another_projects_file_matters_only_once_it_is_used(kind, text):
    Path("conf", kind).mkdir(exist_ok=True)
    Path("conf", kind, "theirs.yaml").write_bytes(text.encode(errors="surrogateescape"))
    assert specify("aa_knn").title == compose(["methods=[aa_knn]"])["method"]["aa_knn"]["title"] == "AA-kNN"
    with pytest.raises(InputError, match=r"theirs|optim\.lr"):
        compose([f"add_{kind}s=[theirs]"])


@pytest.mark.filterwarnings("error::cdlearn.errors.ProjectionWarning")
def test_only_outputs_far_from_distributions_are_remarked_on(toy):
    projected(toy[1] + np.random.default_rng(0).normal(0, 0.02, toy[1].shape))
    with pytest.raises(ProjectionWarning, match="log-probabilities"):
        projected(log_softmax(toy[1], axis=1))
    with pytest.raises(ProjectionWarning, match="far from shares"):
        projected(100 * toy[1])


def test_a_projected_row_has_the_floor_of_the_extra_trees_and_a_distribution_stays():
    rows = np.array([[1.05, -0.05, 0], [1, 0, 0], [0.5, 0.5000001, 1e-12]])
    found = projected(rows, np.array([0.2, 0.3, 0.5]))
    np.testing.assert_allclose(found, [[0.992, 0.003, 0.005], [1, 0, 0], [0.5, 0.5, 1e-12]], rtol=1e-6)
    np.testing.assert_allclose(projected(rows[:1], np.array([0.25, 0.75]))[0], [0.99 + 0.01 / 6, 0.005, 0.01 / 3])


def test_a_regressor_is_not_punished_for_the_zeros_of_our_projection():
    X, D = np.arange(4.0)[:, None], np.array([[0.8, 0.2], [0.6, 0.4], [0.4, 0.6], [0.2, 0.8]])
    spec = MethodSpec({"_target_": "sklearn.linear_model.LinearRegression"})
    fit = next(fit_all(spec, lambda _: TrainingView(X, D, np.full(4, np.nan), None, None), [0]))
    np.testing.assert_allclose(fit.estimator.predict([[4.2], [1.5]]), [[0.005, 0.995], [0.5, 0.5]])


def test_waiting_takes_no_cpu_time_and_a_program_that_is_called_does():
    with timed() as waiting:
        time.sleep(0.3)
    with timed() as calling:
        subprocess.run([sys.executable, "-c", "import time\nwhile time.process_time() < 0.3: pass"], check=True)
    assert waiting.seconds < 0.15 < calling.seconds


def test_the_projects_commit_is_marked_once_the_method_differs(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], text=True).strip()

    (source := tmp_path / "mine.py").write_text("a = 1")
    assert project_commit([source]) == {}
    git("init"), git("add", "."), git("commit", "-m", "Start")
    Path("notes.txt").write_text("These change no result.")
    assert project_commit([source]) == {"project_commit": git("rev-parse", "HEAD")}
    source.write_text("a = 2")
    assert project_commit([source]) == {"project_commit": git("rev-parse", "HEAD") + "-modified"}

import gc
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

gc.disable()  # until the tests are collected. It would walk the libraries again and again as they load
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)
ONLINE = dict(os.environ)  # before `no_internet` changes it
MIRROR = Path(os.environ.get("CDLEARN_MIRROR") or Path(__file__).parents[1] / "data/raw").resolve()

import numpy as np  # noqa: E402
import pytest  # noqa: E402
from filelock import FileLock  # noqa: E402
from hypothesis import settings  # noqa: E402
from project import FITS, Project, fitted, mlflow_client, with_a_card  # noqa: E402
from scipy.special import softmax  # noqa: E402

import cdlearn  # noqa: E402
from cdlearn.cli import main  # noqa: E402
from cdlearn.datasets.public.registry import KNOWN_DATASETS  # noqa: E402

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


@pytest.fixture(scope="session", autouse=True)
def no_internet(tmp_path_factory):
    """Send every outside request to a loopback port that refuses it, and hide the mirror."""
    with socket.socket() as reserved, pytest.MonkeyPatch.context() as patch:
        reserved.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        for name in ("http_proxy", "https_proxy"):
            patch.setenv(name, address)
        patch.delenv("CDLEARN_MIRROR", raising=False)  # not on import: xdist's workers must inherit it
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        patch.setenv("CDLEARN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield address


@pytest.fixture(scope="session")
def downloaded():
    """Put a real encoder in Hugging Face's cache, or skip. This is the tests' only use of the network."""

    def download(encoder):
        program = f"from cdlearn.features.embeddings.hub import find_files; find_files({encoder!r})"
        done = subprocess.run([sys.executable, "-c", program], env=ONLINE, capture_output=True, text=True)
        if "cannot be downloaded" in done.stderr or "MissingExtra" in done.stderr:
            pytest.skip(f"{encoder} is not at hand")
        assert done.returncode == 0, done.stderr

    return download


@pytest.fixture(scope="session")
def real():
    """Load a public data set from CDLEARN_MIRROR or data/raw, or skip."""

    def load(name, **options):
        if not all((MIRROR / file).exists() for file in KNOWN_DATASETS[name].files):
            pytest.skip(f"the files of {name} are not at hand")
        return cdlearn.datasets.load(name, folder=MIRROR, **options)

    load.folder = MIRROR
    return load


@pytest.fixture
def toy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 4))
    return X, softmax(X @ rng.normal(size=(4, 3)) + rng.normal(0, 0.3, (60, 3)), axis=1)


@pytest.fixture
def words():
    """Sparse counts, for the rows of `toy`."""
    return np.random.default_rng(0).poisson(0.02, (60, 200)).astype(float)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run the command in this process, in an empty folder. Returns what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["cdlearn", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert bool(stop.value.code) == fails, (stop.value.code, printed)
        return str(stop.value.code) if fails else printed.out

    return run


@pytest.fixture
def pdflatex():
    """Compile a document in a folder and return the log, or skip."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")

    def compile_document(folder, name):
        done = subprocess.run(["pdflatex", "-halt-on-error", name], cwd=folder, input=b"", capture_output=True)
        assert done.returncode == 0, done.stdout[-1500:]
        return done.stdout

    return compile_document


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """Return a folder that `make` has filled. All of xdist's workers share it, so no test may change it."""
    root = tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent

    def made(name, make):
        with FileLock(root / f"{name}.lock"):
            if not (root / f"{name}.done").exists():
                shutil.rmtree(root / name, ignore_errors=True)
                make(root / name)
                (root / f"{name}.done").touch()
        return root / name

    return made


@pytest.fixture(scope="session")
def empty_store(once):
    """MLflow takes seconds to make one."""
    return once("store", lambda folder: mlflow_client(f"sqlite:///{folder}/mlflow.db")) / "mlflow.db"


@pytest.fixture
def project(tmp_path, empty_store):
    project = Project.create(tmp_path / "my project")
    shutil.copy(empty_store, project.folder)
    return project


@pytest.fixture(scope="session")
def undisturbed(once):
    def run(folder):
        assert fitted(Project.create(folder).run(real=True)) == FITS

    return Project(once("first place", run))


@pytest.fixture(scope="session")
def varied(once, empty_store):
    """A run with every kind of model, in a repository of its own, on a machine with a card."""

    def run(folder):
        project = Project.create(folder)
        shutil.copy(empty_store, folder)
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        for arguments in (["init"], ["add", "mine.py", "conf"], ["commit", "-m", "Start"]):
            subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)
        settings = ["datasets=[first,synthetic_faces]", "add_methods=[cdl_ld,mlp,anchored_all,sa_bfgs]"]
        settings += ["+method.logs={like:mine,fault:log}", "keep_models=all"]
        output = project.run(*settings, **with_a_card(folder / "card.log"))
        (folder / "output.txt").write_text(output, encoding="utf-8")

    return Project(once("varied", run))


@pytest.fixture
def moved(undisturbed, tmp_path):
    return Project(shutil.copytree(undisturbed.folder, tmp_path / "moved here"))

"""What a reader of the code can rely on: documented public names, examples that run, and one meaning to a name."""

import ast
import doctest
import inspect
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import cdlearn
from cdlearn._utils.files import workflow_home
from cdlearn.cli import app

PACKAGE = Path(cdlearn.__file__).parent
SOURCES = sorted(PACKAGE.rglob("*.py"))
HEAVY = ["torch", "pytorch_lightning", "lightning_fabric", "mlflow", "snakemake", "hydra"]


def public_objects():
    homes = [cdlearn, cdlearn.datasets, cdlearn.metrics, cdlearn.methods.references, cdlearn.methods.enhancement]
    found = [getattr(home, name) for home in homes for name in home.__all__]
    found += [cdlearn.methods.mlp.MLP, cdlearn.methods.pyldl.PyLDL]
    modules = cdlearn.methods.mlp.MLP, cdlearn.EvidenceNetwork  # read as source, so each hook has one line
    for kind in [thing for thing in found if inspect.isclass(thing) and thing not in modules]:
        methods = inspect.getmembers(kind, lambda member: inspect.isfunction(member) or inspect.ismethod(member))
        found += [m for name, m in methods if name[0] != "_" and (getattr(m, "__module__", "") or "")[:8] == "cdlearn."]
    steps = cdlearn.Protocol.prepare, cdlearn.Protocol.split, cdlearn.Protocol.training_view  # the class has those
    return {thing.__qualname__: thing for thing in found if not inspect.ismodule(thing) and thing not in steps}


def documented_parameters(docstring):
    """Each name under the heading Parameters, with what follows its colon."""
    section = re.search(r"^Parameters\n-+\n(.*?)(\n\n\w[\w ]*\n---|\Z)", docstring, re.DOTALL | re.MULTILINE)
    heads = [line.partition(" : ") for line in (section[1] if section else "").splitlines() if line[:1].strip()]
    return {name.strip("*"): kind for names, _, kind in heads for name in names.split(", ")}


PUBLIC = public_objects()
RECORDS = ("Dataset", "Recovery", "Abilities", "ComparisonReport")  # these list their fields under Attributes


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_docstring_has_each_parameter_with_its_default(name):
    thing = PUBLIC[name]
    assert thing.__doc__, "it has no docstring of its own"
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return
    docstring = inspect.getdoc(thing)
    if name in RECORDS:
        docstring = docstring.replace("Attributes\n", "Parameters\n")
    documented = documented_parameters(docstring)
    parameters = {key: p for key, p in inspect.signature(thing).parameters.items() if key != "self" and key[0] != "_"}
    assert set(documented) == set(parameters)
    for key, kind in documented.items():
        if name in RECORDS or not kind or parameters[key].default is inspect.Parameter.empty:
            continue
        stated = None if kind.endswith("optional") else ast.literal_eval(kind.rpartition("default=")[2])
        default = parameters[key].default
        assert stated == (default.as_posix() if isinstance(default, Path) else default) or (stated, default) == (
            None,
            (),
        )


@pytest.mark.slow
@pytest.mark.parametrize("path", [p for p in SOURCES if ">>>" in p.read_text(encoding="utf-8")], ids=lambda p: p.stem)
def test_the_examples_run(path):
    module = import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
    outcome = doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert (outcome.failed, outcome.attempted > 0) == (0, True)


@pytest.mark.slow
def test_no_two_classes_have_one_name():
    trees = [ast.parse(path.read_bytes()) for path in SOURCES]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def run_python(program, folder):
    done = subprocess.run([sys.executable, "-c", program], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def saved(tmp_path):
    """A model of numbers and a category, and what it predicts here."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(1, 5, 40), "kind": ["p", "q"] * 20, "b": rng.uniform(1, 5, 40)})
    frame.assign(a=frame["x"]).to_csv(tmp_path / "items.csv", index=False)
    data = cdlearn.datasets.read(tmp_path / "items.csv", labels="a,b", scale=(1, 5), use="x", categorical="kind")
    model = cdlearn.fit(data, cdlearn.AnchoredCDL(n_steps=2))
    model.save(tmp_path / "m.cdl")
    return model.predict(tmp_path / "items.csv", units="ratings", interval=0.9)


PREDICT = """
import sys
from cdlearn.cli import main
sys.argv = "cdlearn predict m.cdl items.csv --units ratings --interval 0.9 --out out.csv".split()
try:
    main()
except SystemExit as stop:
    assert not stop.code, stop.code
"""


@pytest.mark.slow
def test_predicting_and_fitting_a_baseline_load_nothing_heavy(saved, tmp_path):
    program = f"""{PREDICT}
import cdlearn, pandas
cdlearn.Model.load("m.cdl").predict(pandas.read_csv("items.csv"))
data = cdlearn.datasets.read("items.csv", labels="a,b", scale=(1, 5), use="x")
for method in ("sa_bfgs", "ldllc", "aa_knn", "ridge", cdlearn.LDLF(n_steps=5)):
    cdlearn.fit(data, method).save("baseline.cdl")
print([name for name in {HEAVY} if name in sys.modules])
"""
    assert run_python(program, tmp_path).splitlines()[-1] == "[]"


WITHOUT = """
import sys
from importlib.machinery import PathFinder
class Finder(PathFinder):
    @classmethod
    def find_spec(cls, name, *more):
        return None if name in {absent} else super().find_spec(name, *more)
sys.meta_path[sys.meta_path.index(PathFinder)] = Finder
"""


def with_dependencies(names):
    found, pending = set(), list(names)
    while pending:
        if (name := canonicalize_name(pending.pop())) not in found:
            found.add(name)
            needs = map(Requirement, requires(name) or [])
            pending += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return found


@pytest.mark.slow
def test_the_documented_light_install_is_enough_to_predict(saved, tmp_path):
    page = (workflow_home() / "docs/getting-started.md").read_text(encoding="utf-8")
    installed = with_dependencies(re.search(r"pip install (.*)\npip install --no-deps \.", page)[1].split())
    absent = [
        module
        for module, distributions in packages_distributions().items()
        if module != "cdlearn" and installed.isdisjoint(map(canonicalize_name, distributions))
    ]
    assert {"torch", "mlflow", "matplotlib", "pyarrow", "yaml"} <= set(absent)
    run_python(WITHOUT.format(absent=absent) + PREDICT, tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), saved)


@pytest.mark.slow
def test_documented_modules_are_attributes(tmp_path):
    program = "import cdlearn; print(cdlearn.methods.references.Ridge.__name__, cdlearn.methods.pyldl.PyLDL.__name__)"
    assert run_python(program, tmp_path).split() == ["Ridge", "PyLDL"]


def test_the_overview_names_every_public_name():
    page = (workflow_home() / "docs/api.md").read_text(encoding="utf-8")
    names = [*cdlearn.__all__, *cdlearn.datasets.__all__, *cdlearn.metrics.__all__]
    assert [name for name in names if not re.search(rf"[`.]{name}[`.]", page)] == []


def test_the_overview_names_every_command():
    overview = (workflow_home() / "docs/cli.md").read_text(encoding="utf-8").partition("\n## ")[0]
    assert re.findall(r"^\| `(\w+)` \|", overview, re.MULTILINE) == [verb.name for verb in app.registered_commands]


def test_one_version_is_stated_everywhere(saved, tmp_path):
    citation, page = ((workflow_home() / name).read_text("utf-8") for name in ("CITATION.cff", "docs/compatibility.md"))
    assert f"\nversion: {cdlearn.__version__}\n" in citation
    assert f"This is cdlearn {cdlearn.__version__}." in page
    assert cdlearn.__version__.encode() in (tmp_path / "m.cdl").read_bytes()

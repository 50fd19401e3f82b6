"""The audit, the checks on SBU_c and the paper's tables, run as experiments."""

import os
import subprocess

import numpy as np
import pandas as pd
import pytest
from project import warm_python

pytestmark = pytest.mark.workflow


def run(folder, *overrides, **environment):
    command = [warm_python(), "-m", "cdlearn", "run", "seeds=1", *overrides]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return lambda name: pd.read_csv(next(folder.glob(f"results/*/tables/{name}.csv")))


def test_the_audit_on_made_up_faces(tmp_path):
    """The second file stands in for the authors': its first ten faces each carry the ratings of the next."""
    rng = np.random.default_rng(0)
    faces = pd.DataFrame(rng.uniform(1, 5, (40, 9)).round(2), columns=list("xyzabcdef"))
    shifted = faces.copy()
    shifted.iloc[:10, 3:] = faces.iloc[1:11, 3:].to_numpy()
    (tmp_path / "conf/dataset").mkdir(parents=True)
    for name, frame in (("sja_c", faces), ("sja_c_released", shifted)):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
        (tmp_path / f"conf/dataset/{name}.yaml").write_text(f"file: {name}.csv\nlabels: a:f\nscale: [1, 5]")
    table = run(tmp_path, "experiment=audit", "datasets=[sja_c,sja_c_released]", "references=[cdl_ld,untrained]")

    assert list(table("misalignment")["value"][:5]) == ["40", "40", "10", "10", "1"]
    sweep = table("background_sweep").set_index(["weight_decay", "epochs"])["mean_background"]
    assert len(sweep) == 30
    assert sweep[1, 2000] == pytest.approx(1 / (1 + np.log(2)), abs=0.03)  # strong decay holds it near an untrained one
    assert sweep[0, 2000] < sweep[0, 20]
    bound = table("bound")["value"]
    assert bound[0] == pytest.approx(1 + 1 / (4 * 6 * 7))
    assert bound[2] <= bound[3] < 0.1
    assert table("bound_counter_examples").eval("actual > claimed_at_most").all()
    printed_row = table("released_recipe").iloc[0]
    assert list(printed_row[["chebyshev", "clark", "kl", "cosine"]]) == [0.1153, 0.5336, 0.0722, 0.974]
    perfect = table("perfect_baseline").query("dataset == 'sja_c'").set_index("append")["chebyshev"]
    assert 0 < perfect["scale"] < perfect["divide"]
    friedman = table("printed_friedman")
    np.testing.assert_allclose(friedman["chi_square"], friedman["printed_as_F"], rtol=0.01)
    assert list(table("printed_constants")["recomputed"]) == pytest.approx([2.3267, 2.2395, 2.9134], abs=1e-4)
    assert len(table("printed_rank_check")) == 2
    assert (tmp_path / "results/audit/figures/background_sweep.pdf").read_bytes().startswith(b"%PDF")


def test_the_recovery_section(tmp_path, real):
    real("sbu_3dfe")
    overrides = (
        "experiment=fair",
        "datasets=[sbu_c]",
        "methods=[]",
        "references=[train_mean]",
        "anchor_curve.methods=[]",
    )
    row = run(tmp_path, *overrides, CDLEARN_MIRROR=str(real.folder))("sbu_c_unflagged").iloc[0]
    assert row["KL_all"] == pytest.approx(0.029, abs=0.003)
    assert row["KL_unflagged"] != row["KL_all"]
    page = (tmp_path / "results/fair/report.html").read_text(encoding="utf-8")
    assert "falls at 18 of 18 steps" in page
    assert "without the 279 rows" in page


def test_the_papers_tables_under_both_protocols(tmp_path, real):
    real("yeast_cold"), real("sja_c")
    overrides = "datasets=[sja_c,yeast_cold]", "methods=[cdl_ld,ldllc,dldl,aa_knn]", "references=[]", "seeds=3"
    settings = "+tables.short_names.dldl=DL", "+tables.latex_titles.ldllc='$L^2$C'"
    table = run(tmp_path, *overrides, *settings, CDLEARN_MIRROR=str(real.folder))
    results = tmp_path / "results/paper"
    stated, fitted = (pd.read_csv(results / name) for name in ("scores.csv", "inferred_scores.csv"))
    assert list(fitted) == list(stated)
    for name, scores in (("paper_results", stated), ("inferred_results", fitted)):
        means = scores.groupby(["dataset", "metric", "method"])["value"].mean()
        shown = table(name).set_index(["dataset", "metric", "method"])["mean"]
        assert len(shown) == 2 * 4 * 3
        np.testing.assert_allclose(shown, means[shown.index])
    cold = table("inferred_results").query("dataset == 'yeast_cold' and metric == 'clark'")["mean"]
    assert list(cold) == pytest.approx([0.2073, 0.4062, 0.3719], rel=0.1)  # as printed
    assert list(table("fitted_numbers").query("dataset == 'yeast_cold'")["number_fitted_to_print"]) == [0.01, 1, 1]
    counts = table("agreement")["all"]
    assert counts[0] < counts[1] < counts[3] == 24 - len(table("unexplained_cells"))
    assert r"Set & Metric & CDL-LD & $L^2$C & DL \\" in (results / "tables/paper_results.tex").read_text()
    for name in ("results", "average_ranks", "friedman"):
        assert "FITTED TO THE PRINT" in (results / f"tables/inferred_{name}.tex").read_text()

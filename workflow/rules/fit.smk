rule fit:
    """Tune and train one method on every split of one data set, and save its predictions."""
    input:
        needs("fit"),
    output:
        RESULTS / "predictions/{dataset}/{method}.npz",
        RESULTS / "receipts/fit/{dataset}/{method}.json",
    log:
        RESULTS / "logs/fit/{dataset}/{method}.log",
    params:
        job=job("fit"),
    threads: 1
    resources:
        mem_mb=4000,
        runtime=120,
    conda:
        "../../environment.yml"
    shell:
        RUN_JOB


rule sweep:
    """Train CDL-LD over the audit's range of epochs and weight decays."""
    input:
        needs("sweep"),
    output:
        RESULTS / "sweeps/{dataset}.csv",
        RESULTS / "receipts/sweep/{dataset}.json",
    log:
        RESULTS / "logs/sweep/{dataset}.log",
    params:
        job=job("sweep"),
    threads: 1
    resources:
        mem_mb=4000,
        runtime=60,
    conda:
        "../../environment.yml"
    shell:
        RUN_JOB


rule score:
    """Score the saved predictions."""
    input:
        needs("score"),
    output:
        report(RESULTS / "scores.csv", caption="../report/scores.rst", category="Scores"),
        RESULTS / "experiment.json",
        RESULTS / "receipts/score.json",
    log:
        RESULTS / "logs/score.log",
    params:
        job=job("score"),
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
    conda:
        "../../environment.yml"
    shell:
        RUN_JOB

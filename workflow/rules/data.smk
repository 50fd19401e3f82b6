rule construct:
    """Build a data set, with its background, from raw files."""
    input:
        # The job's digest already pins their content, so a fresh copy must not trigger a refit.
        ancient(needs("construct")),
    output:
        PROCESSED / "{dataset}.npz",
        RESULTS / "receipts/construct/{dataset}.json",
    log:
        RESULTS / "logs/construct/{dataset}.log",
    params:
        job=job("construct"),
    threads: 1
    resources:
        mem_mb=4000,
        runtime=10,
    conda:
        "../../environment.yml"
    shell:
        RUN_JOB


rule split:
    """Store the splits that all methods share."""
    localrule: True
    input:
        needs("split"),
    output:
        RESULTS / "splits/{dataset}.csv",
        RESULTS / "receipts/split/{dataset}.json",
    log:
        RESULTS / "logs/split/{dataset}.log",
    params:
        job=job("split"),
    threads: 1
    resources:
        mem_mb=2000,
        runtime=5,
    conda:
        "../../environment.yml"
    shell:
        RUN_JOB

# MLflow has a single writer: these run on the submitting machine, one at a time.
rule track:
    """Log one MLflow run for each fit on a data set, while other data sets are still training."""
    localrule: True
    input:
        needs("track"),
    output:
        RESULTS / "receipts/track/{dataset}.txt",
        RESULTS / "receipts/track/{dataset}.json",
    log:
        RESULTS / "logs/track/{dataset}.log",
    params:
        job=job("track"),
    threads: 1
    priority: 1
    resources:
        mlflow_writers=1,
        mem_mb=2000,
        runtime=30,
    conda:
        "../../environment.yml"
    shell:
        RUN_JOB


rule track_summary:
    """Log the tables and figures as the artifacts of a summary run."""
    localrule: True
    input:
        needs("track_summary"),
    output:
        RESULTS / "tracking.json",
        RESULTS / "receipts/track_summary.json",
    log:
        RESULTS / "logs/track_summary.log",
    params:
        job=job("track_summary"),
    threads: 1
    priority: 1
    resources:
        mlflow_writers=1,
        mem_mb=2000,
        runtime=10,
    conda:
        "../../environment.yml"
    shell:
        RUN_JOB

# MLflow has a single writer: these run on the submitting machine, one at a time.


rule track_fits:
    """Log a run for each method on a data set and for each of its seeds, while other data sets are still training."""
    localrule: True
    input:
        layout.dataset("{dataset}"),
        layout.splits("{dataset}"),
        tracked_predictions,
        settings=layout.settings,
    output:
        layout.tracked("{dataset}"),
    log:
        LOGS / "track_fits/{dataset}.log",
    params:
        store=store(),
        code=scoring_code("track_fits"),
    priority: 1
    resources:
        mlflow_writers=1,
    conda:
        ENVIRONMENT
    message:
        "Logging the fits on {wildcards.dataset} to MLflow"
    shell:
        "python -Pm cdlearn.workflow track_fits {wildcards.dataset} {input.settings} --code {params.code} > {log} 2>&1"


rule track:
    """Log the report, tables and figures as the artifacts of a summary run."""
    localrule: True
    input:
        targets.for_readers,
        targets.tracked_fits,
        settings=layout.settings,
    output:
        layout.tracked(),
    log:
        LOGS / "track.log",
    params:
        store=store(),
        code=code("track"),
    resources:
        mlflow_writers=1,
    conda:
        ENVIRONMENT
    message:
        "Logging the report to MLflow"
    shell:
        "python -Pm cdlearn.workflow track {input.settings} > {log} 2>&1"

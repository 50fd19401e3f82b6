# MLflow has a single writer: these run on the submitting machine, one after the other.
rule track_fits:
    """Log one MLflow run for each fit."""
    localrule: True
    input:
        needs("track_fits"),
    output:
        RESULTS + "/receipts/track_fits.json",
    log:
        RESULTS + "/logs/track_fits.log",
    params:
        job=job("track_fits"),
    threads: 1
    resources:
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
        RESULTS + "/tracking.json",
        RESULTS + "/receipts/track_summary.json",
    log:
        RESULTS + "/logs/track_summary.log",
    params:
        job=job("track_summary"),
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
    conda:
        "../../environment.yml"
    shell:
        RUN_JOB

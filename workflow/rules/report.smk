rule present:
    """Rank, test, and write the tables, the figures and report.html."""
    input:
        needs("present"),
    output:
        report(
            directory(RESULTS / "tables"),
            patterns=["{name}.csv"],
            caption="../report/table.rst",
            category="Tables",
        ),
        report(
            directory(RESULTS / "figures"),
            patterns=["{name}.png"],
            caption="../report/figure.rst",
            category="Figures",
        ),
        report(RESULTS / "report.html", caption="../report/report.rst", category="Report"),
        RESULTS / "headline.txt",
        RESULTS / "receipts/present.json",
    log:
        RESULTS / "logs/present.log",
    params:
        job=job("present"),
    threads: 1
    resources:
        mem_mb=2000,
        runtime=15,
    conda:
        "../../environment.yml"
    shell:
        RUN_JOB

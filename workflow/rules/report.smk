# These take seconds, which is less than a cluster's queue, so they run on the submitting machine.


rule table:
    """Write one table as CSV, Markdown and LaTeX."""
    localrule: True
    input:
        exhibit_inputs("table"),
        settings=layout.settings,
    output:
        report(layout.root / "tables/{name}.csv", caption="../report/table.rst", category="Tables"),
        layout.root / "tables/{name}.md",
        layout.root / "tables/{name}.tex",
        layout.fragment("table", "{name}"),
    log:
        LOGS / "table/{name}.log",
    wildcard_constraints:
        name=exhibit_names("table"),
    params:
        code=exhibit_code("table"),
    conda:
        ENVIRONMENT
    message:
        "Writing the table {wildcards.name}"
    shell:
        "python -Pm cdlearn.workflow render table {wildcards.name} {input.settings} > {log} 2>&1"


rule figure:
    """Draw one figure as PNG and PDF."""
    localrule: True
    input:
        exhibit_inputs("figure"),
        lambda wildcards: as_inputs(picture(wildcards)),
        settings=layout.settings,
    output:
        report(layout.root / "figures/{name}.png", caption="../report/figure.rst", category="Figures"),
        layout.root / "figures/{name}.pdf",
        layout.fragment("figure", "{name}"),
    log:
        LOGS / "figure/{name}.log",
    wildcard_constraints:
        name=exhibit_names("figure"),
    params:
        content=lambda wildcards: content(picture(wildcards)),
        code=exhibit_code("figure"),
    conda:
        ENVIRONMENT
    message:
        "Drawing the figure {wildcards.name}"
    shell:
        "python -Pm cdlearn.workflow render figure {wildcards.name} {input.settings} > {log} 2>&1"


rule report:
    """Put the tables and figures on one page."""
    localrule: True
    input:
        targets.fragments,
        targets.comparison,
        targets.inferred,
        settings=layout.settings,
    output:
        report(layout.report, caption="../report/report.rst", category="Report"),
        targets.all_tables,
        targets.section,
        layout.headline,
    log:
        LOGS / "report.log",
    params:
        code=code("report"),
    conda:
        ENVIRONMENT
    message:
        "Writing the report"
    shell:
        "python -Pm cdlearn.workflow report {input.settings} > {log} 2>&1"

rule fit:
    """Tune and train one method on every split of one data set, and store its predictions and models."""
    input:
        data=fit_data,
        splits=layout.splits("{dataset}"),
        probe=probe_finding,
        elsewhere=lambda wildcards: as_inputs(predictions_made_elsewhere(wildcards)),
    output:
        layout.predictions("{dataset}", "{method}"),
    log:
        layout.fit_log("{dataset}", "{method}"),
    params:
        options=fit_options,
        content=fit_content,
        code=fit_code,
    resources:
        mem_mb=method_resource("mem_mb"),
        runtime=method_resource("runtime"),
        gpu=method_resource("gpu"),
    conda:
        ENVIRONMENT
    message:
        "Fitting {wildcards.method} on {wildcards.dataset}"
    shell:
        "python -Pm cdlearn.workflow fit {input.data} {input.splits} {params.options} --code {params.code} --out {output} > {log} 2>&1"


rule probe:
    """For `reuse=published`: find out if changed code still behaves as the published code did."""
    localrule: True
    output:
        layout.probe("{published}"),
    log:
        LOGS / "probe/{published}.log",
    params:
        content=lambda wildcards: published_content(),
        code=lambda wildcards: probe.probed_code(probe.published_experiment(), wildcards.published),
    conda:
        ENVIRONMENT
    message:
        "Probing {wildcards.published}"
    shell:
        "python -Pm cdlearn.workflow probe {wildcards.published} --out {output} > {log} 2>&1"

rule fit:
    """Tune and train one method on every split of one data set, and store its predictions and models."""
    input:
        data=layout.dataset("{dataset}"),
        splits=layout.splits("{dataset}"),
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
        "python -Pm cdlearn.workflow fit {input.data} {input.splits} {params.options} --out {output} > {log} 2>&1"

rule sweep:
    """Train CDL-LD over the audit's range of epochs and weight decays."""
    input:
        layout.dataset("{dataset}"),
        layout.splits("{dataset}"),
    output:
        layout.sweep("{dataset}"),
    log:
        LOGS / "sweep/{dataset}.log",
    params:
        options=lambda wildcards: options(method=cdl_ld(wildcards)),
        code=lambda wildcards: code("sweep", *target_modules(cdl_ld(wildcards))),
    priority: 1  # it is the audit's longest job
    resources:
        mem_mb=4000,
        runtime=60,
        gpu=lambda wildcards: gpus(cdl_ld(wildcards)),
    conda:
        ENVIRONMENT
    message:
        "Sweeping cdl_ld's epochs and weight decay on {wildcards.dataset}"
    shell:
        "python -Pm cdlearn.workflow sweep {input} {params.options} --out {output} > {log} 2>&1"

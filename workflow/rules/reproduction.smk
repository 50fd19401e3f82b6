rule search_decay:
    """Train CDL-LD over a grid of weight decays: to match the printed row, and to tune it on training rows."""
    input:
        layout.dataset("{dataset}"),
        layout.splits("{dataset}"),
    output:
        layout.decay_search("{dataset}"),
    log:
        LOGS / "search_decay/{dataset}.log",
    params:
        options=lambda wildcards: options(
            method=cdl_ld(wildcards) | {"weight_decay": None},
            finished=layout.finished_splits(wildcards.dataset, DECAY_SEARCH),
        ),
        code=lambda wildcards: code("search_decay", *target_modules(cdl_ld(wildcards))),
    resources:
        mem_mb=method_resource("mem_mb"),
        runtime=method_resource("runtime"),
        gpu=method_resource("gpu"),
    conda:
        ENVIRONMENT
    message:
        "Searching cdl_ld's weight decay on {wildcards.dataset}"
    shell:
        "python -Pm cdlearn.workflow search_decay {input} {params.options} --code {params.code} --out {output} > {log} 2>&1"


rule infer:
    """Score the stored predictions again under the inferred protocol, whose noise scales are fitted to the print."""
    input:
        targets.data,
        targets.fits,
        targets.decay_searches,
        layout.scores,
        settings=layout.settings,
    output:
        layout.inferred_scores,
        layout.inferred_cells,
        layout.rank_variants,
    log:
        LOGS / "infer.log",
    params:
        code=scoring_code("infer"),
    priority: 2
    resources:
        mem_mb=2000,
        runtime=10,
    conda:
        ENVIRONMENT
    message:
        "Scoring again under the inferred protocol"
    shell:
        "python -Pm cdlearn.workflow infer {input.settings} > {log} 2>&1"

rule fetch:
    """Copy a public file from the mirror, or download it, and check its hash."""
    localrule: True  # cluster nodes often have no internet
    output:
        update(RAW / "{file}"),  # or Snakemake would first delete it, and it may be the user's only copy
    log:
        LOGS / "fetch/{file}.log",
    wildcard_constraints:
        file=one_of(pins()),
    params:
        sha256=lambda wildcards: pins()[wildcards.file].sha256,
    priority: 2
    resources:
        downloads=1,
    conda:
        ENVIRONMENT
    message:
        "Fetching {wildcards.file}"
    shell:
        "python -Pm cdlearn.workflow fetch {output} > {log} 2>&1"


rule construct:
    """Build a data set from raw files, as the protocol wants it."""
    input:
        launch.force_doubtful_outputs,
        public=lambda wildcards: source(wildcards).public_files,
        own=lambda wildcards: as_inputs(source(wildcards).user_files),
    output:
        layout.dataset("{dataset}"),
    log:
        LOGS / "construct/{dataset}.log",
    params:
        options=construct_options,
        content=lambda wildcards: content(source(wildcards).user_files),
        code=construct_code,
    resources:
        mem_mb=4000,
        runtime=10,
    conda:
        ENVIRONMENT
    message:
        "Constructing {wildcards.dataset}"
    shell:
        "python -Pm cdlearn.workflow construct {input.public} {params.options} --out {output} > {log} 2>&1"


rule split:
    """Store the splits that all methods share."""
    localrule: True
    input:
        layout.dataset("{dataset}"),
    output:
        layout.splits("{dataset}"),
    log:
        LOGS / "split/{dataset}.log",
    params:
        options=split_options,
        code=code("split", experiment.protocol.split.__module__),
    conda:
        ENVIRONMENT
    message:
        "Splitting {wildcards.dataset}"
    shell:
        "python -Pm cdlearn.workflow split {input} {params.options} --out {output} > {log} 2>&1"

rule fetch:
    """Copy a public file from the mirror, or download it, and check its hash."""
    localrule: True  # cluster nodes often have no internet
    output:
        update(RAW / "{file}"),  # or Snakemake would first delete it, and it may be the user's only copy
    log:
        LOGS / "fetch/{file}.log",
    wildcard_constraints:
        file=one_of(name for name in pins() if "/" not in name),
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


use rule fetch as fetch_folder with:
    output:
        update(directory(RAW / "{file}")),
    wildcard_constraints:
        file=one_of(pinned_folders()),
    params:
        sha256=lambda wildcards: digest(*(pin_of(file).sha256.encode() for file in pinned_files(RAW / wildcards.file))),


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
    wildcard_constraints:
        dataset=one_of(name for name in experiment.datasets if name not in TO_ENCODE),
    params:
        options=construct_options,
        content=lambda wildcards: content([*source(wildcards).user_files, *pictures(wildcards)]),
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


use rule construct as construct_unencoded with:
    output:
        layout.unencoded("{dataset}"),
    wildcard_constraints:
        dataset=one_of(TO_ENCODE),


rule encode:
    """Turn a data set's texts or pictures into features. Those that this encoder has seen come from a cache."""
    input:
        layout.unencoded("{dataset}"),
    output:
        layout.dataset("{dataset}"),
    log:
        LOGS / "encode/{dataset}.log",
    wildcard_constraints:
        dataset=one_of(TO_ENCODE),
    params:
        options=lambda wildcards: options(encoder=source(wildcards).encoder, accelerator=experiment.accelerator),
        content=lambda wildcards: [content(pictures(wildcards)), *encoder_folders(source(wildcards).encoder)],
        code=code("encode"),
    threads: 4
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=int(experiment.accelerator == "gpu"),
    conda:
        ENVIRONMENT
    message:
        "Encoding {wildcards.dataset}"
    shell:
        "python -Pm cdlearn.workflow encode {input} {params.options} --threads {threads} --out {output} 2> {log}"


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
        code=code("split", module_of(experiment.protocol, "split")),
    conda:
        ENVIRONMENT
    message:
        "Splitting {wildcards.dataset}"
    shell:
        "python -Pm cdlearn.workflow split {input} {params.options} --out {output} > {log} 2>&1"

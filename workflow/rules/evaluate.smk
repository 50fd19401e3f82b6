rule configure:
    """Store the composed settings. Fits do not read them: each has its own in its params."""
    localrule: True
    input:
        launch.force_doubtful_outputs,
    output:
        layout.settings,
    log:
        LOGS / "configure.log",
    params:
        settings=digest(json.dumps(launch.request.config).encode()),
        overrides=overrides,
    priority: 3
    conda:
        ENVIRONMENT
    message:
        "Storing the settings"
    shell:
        "python -Pm cdlearn.workflow configure {params.overrides} --out {output} > {log} 2>&1"


rule score:
    """Score the stored predictions."""
    input:
        targets.data,
        targets.fits,
        settings=layout.settings,
    output:
        report(layout.scores, caption="../report/scores.rst", category="Scores"),
        layout.experiment,
        layout.trials,
    log:
        LOGS / "score.log",
    params:
        code=scoring_code("score"),
    priority: 2
    resources:
        mem_mb=2000,
        runtime=10,
    conda:
        ENVIRONMENT
    message:
        "Scoring the predictions"
    shell:
        "python -Pm cdlearn.workflow score {input.settings} > {log} 2>&1"


rule score_study:
    """Score the variants of an ablation, a study of robustness or a sweep."""
    input:
        study_inputs,
        settings=layout.settings,
    output:
        layout.study_scores("{study}"),
    log:
        LOGS / "score_study/{study}.log",
    wildcard_constraints:
        study=one_of(experiment.studies),
    params:
        code=scoring_code("score_study"),
    resources:
        mem_mb=2000,
        runtime=10,
    conda:
        ENVIRONMENT
    message:
        "Scoring the study {wildcards.study}"
    shell:
        "python -Pm cdlearn.workflow score_study {wildcards.study} {input.settings} > {log} 2>&1"


rule rank:
    """Average the scores over seeds, and rank the methods on each data set."""
    localrule: True
    input:
        layout.scores,
        settings=layout.settings,
    output:
        layout.ranks,
    log:
        LOGS / "rank.log",
    params:
        code=code("rank"),
    priority: 2
    conda:
        ENVIRONMENT
    message:
        "Ranking the methods"
    shell:
        "python -Pm cdlearn.workflow rank {input.settings} > {log} 2>&1"

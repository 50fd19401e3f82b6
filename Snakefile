from snakemake.utils import min_version

min_version("9.10")


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"  # fetch, construct, encode, split
include: "workflow/rules/train.smk"  # fit, probe
include: "workflow/rules/evaluate.smk"  # configure, score, score_study, rank
include: "workflow/rules/report.smk"  # table, figure, report
include: "workflow/rules/reproduction.smk"  # search_decay, infer
include: "workflow/rules/track.smk"  # track_fits, track


rule all:
    default_target: True
    localrule: True
    input:
        targets.results,
        layout.tracked(),
    message:
        "Collecting the results"

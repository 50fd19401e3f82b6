from cdlearn.pipeline.launch import Launch

launch = Launch(config, workflow)
plan = launch.plan

RESULTS = plan.layout.root
PROCESSED = plan.layout.processed

# Every rule is this one call. Its argument holds the job's settings and a digest of its source code,
# so Snakemake reruns exactly the jobs for which either has changed.
RUN_JOB = "python -Pm cdlearn.pipeline {params.job:q} > {log:q} 2>&1"


wildcard_constraints:
    dataset=r"[\w-]+",
    method=r"[\w-]+",


def job(kind):
    return lambda wildcards: plan.job(kind, *wildcards).argument()


def needs(kind):
    return lambda wildcards: plan.job(kind, *wildcards).inputs


onstart:
    launch.start()


onsuccess:
    launch.succeeded()


onerror:
    launch.failed()

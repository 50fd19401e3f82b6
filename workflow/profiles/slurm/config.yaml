# snakemake --workflow-profile workflow/profiles/slurm
# Each rule states its own threads, memory and time. Add your site's slurm_partition or slurm_account
# with --default-resources.
executor: slurm
jobs: 100
slurm-status-command: squeue # needs no accounting database
slurm-init-seconds-before-status-checks: 10
quiet: [rules, progress, host]
local-cores: 2
scheduler: greedy
resources:
  mlflow_writers: 1
keep-going: true
latency-wait: 60 # shared file systems show new files late
nolock: true
rerun-incomplete: true

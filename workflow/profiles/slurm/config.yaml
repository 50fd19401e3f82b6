# snakemake --workflow-profile workflow/profiles/slurm --default-resources slurm_partition=NAME slurm_account=NAME
# Each rule states its own memory, time and GPUs.
executor: slurm
jobs: 100
slurm-init-seconds-before-status-checks: 10
local-cores: 2
scheduler: greedy
resources:
  downloads: 2
  mlflow_writers: 1
keep-going: true
max-checksum-file-size: 10MB
latency-wait: 60 # shared file systems show new files late
nolock: true
rerun-incomplete: true

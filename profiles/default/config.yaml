cores: all
scheduler: greedy
resources:
  mlflow_writers: 1
keep-going: true # one failing method does not stop the others
quiet: [rules, progress, host] # cdlearn prints its own progress
latency-wait: 2
# cdlearn takes its own lock, which the system releases when a run is killed.
nolock: true
rerun-incomplete: true

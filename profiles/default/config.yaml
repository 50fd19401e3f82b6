cores: all
scheduler: greedy
resources:
  downloads: 2
  mlflow_writers: 1
keep-going: true # one failing method does not stop the others
max-checksum-file-size: 10MB # a new copy of a raw file is then no change
latency-wait: 2
nolock: true # cdlearn takes its own lock, which the system releases when a run is killed
rerun-incomplete: true

"""The environment variables by which a run speaks to its jobs. A step that is typed by hand has none of them."""

STARTED = "CDLEARN_STARTED"  # when the run began, in seconds since the epoch
RUN_PROCESS = "CDLEARN_RUN_PROCESS"  # Snakemake's process id, if jobs run on its machine
FORK_SERVER = "CDLEARN_FORKSERVER"  # the address of the fork server, if there is one

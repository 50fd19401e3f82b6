"""How a run and its jobs speak to each other.

A step that is typed by hand has none of these environment variables.
"""

STARTED = "CDLEARN_STARTED"  # when the run began, in seconds since the epoch
RUN_PROCESS = "CDLEARN_RUN_PROCESS"  # Snakemake's process id, if jobs run on its machine
JOB_SERVER = "CDLEARN_JOB_SERVER"  # its address, if there is one
NO_FORK = "CDLEARN_NO_FORK"  # a user sets it to have workers started as on macOS

# The exit status of a step's process that has finished. It is not 0, which a method can end the
# process with too.
FINISHED = 99

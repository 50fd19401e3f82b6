"""How a job's command reaches a process that runs its step, and how its end is reported."""

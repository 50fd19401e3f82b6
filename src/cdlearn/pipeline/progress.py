"""One line for each finished job. Snakemake's own progress takes five, and names neither data set nor method."""

import logging
import sys
import threading
import time

from cdlearn.pipeline.job import Job


def _is_news(record: logging.LogRecord) -> bool:
    """Snakemake's `quiet` does not cover its scheduler, which speaks twice a job."""
    return not str(record.msg).startswith(("Select jobs to execute", "Execute "))


class Progress:
    """Watches the receipts, so it works the same on a cluster."""

    def __init__(self, jobs: list[Job]) -> None:
        self.waiting, self.total, self.start = jobs, len(jobs), time.monotonic()
        for job in jobs:
            job.receipt.unlink(missing_ok=True)
        logging.getLogger("snakemake.logging").addFilter(_is_news)
        self.ended = threading.Event()
        self.thread = threading.Thread(target=self._watch, daemon=True)
        self.thread.start()

    def stop(self) -> None:
        self.ended.set()
        self.thread.join()
        self._report()

    def _watch(self) -> None:
        while not self.ended.wait(1):
            self._report()

    def _report(self) -> None:
        for job in [job for job in self.waiting if job.receipt.exists()]:
            self.waiting.remove(job)
            minutes, seconds = divmod(round(time.monotonic() - self.start), 60)
            count = f"{self.total - len(self.waiting)}/{self.total}"
            print(f"[{minutes}:{seconds:02}] {count}", job.rule, *job.wildcards, file=sys.stderr, flush=True)

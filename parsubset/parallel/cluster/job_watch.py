"""Notice jobs that bring no worker, and replace those that have ended.

Dask waits for ever for a job that dies before its worker registers.
"""

import asyncio
import logging
import re
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from distributed import Client

from parsubset.dask_internals import registered_names, run_on_loop, submit_jobs, submitted_jobs
from parsubset.errors import ClusterError
from parsubset.parallel.cluster.batch_queue import State, job_states

CHECK_SECONDS = 1.0
# How long a job may run without a worker. Imports from a busy file system can take minutes.
START_CHECKS = 600
# After a job has shown that the script works, so many that fail are put down to their nodes.
RETRIES = 3
LOG_LINES, LOG_BYTES = 8, 4096

_FAILURES: WeakKeyDictionary[Any, str] = WeakKeyDictionary()  # by cluster


def raise_if_jobs_failed(cluster: Any) -> None:
    """Raise ClusterError with the cause, if the watch has given up on this cluster."""
    for failed, cause in list(_FAILURES.items()):
        if failed is cluster:
            raise ClusterError(f"no job brought a worker: {cause}") from None


@dataclass
class _Record:
    """What has been seen of a job."""

    registered: bool = False
    checks_alone: int = 0  # since it started, or since its worker left
    failure: str = ""


class JobWatch:
    """Watches for the length of a `with` block. The jobs have a `status_file` and a `refusal`."""

    def __init__(self, cluster: Any, client: Client) -> None:
        self._cluster, self._client = cluster, client
        self._records: WeakKeyDictionary[Any, _Record] = WeakKeyDictionary()
        self._retries = 0

    def __enter__(self) -> None:
        # Where the client is the current one, closing it leaves it in Dask's settings.
        self._running = Context().run(run_on_loop, self._cluster, self._run())

    def __exit__(self, *error: object) -> None:
        self._running.cancel()

    async def _run(self) -> None:
        # Dask shares the submissions that a check awaits, so they must outlast a cancellation.
        while not (failure := await asyncio.shield(self._check())):
            await asyncio.sleep(CHECK_SECONDS)
        _FAILURES[self._cluster] = failure
        await asyncio.shield(self._client.close())  # which ends whatever waits on the client

    async def _check(self) -> str:
        """A job's cause of failure if all have failed."""
        jobs, names = submitted_jobs(self._cluster), registered_names(self._cluster)
        names |= {name.rpartition("-")[0] for name in names}  # a job may have several processes
        alone = {}
        for name, job in jobs.items():
            record = self._records.setdefault(job, _Record())
            if name in names:
                self._retries = self._retries if record.registered else RETRIES
                self._records[job] = _Record(registered=True)
            elif not record.failure:
                alone[name] = job
        states = job_states(self._cluster) if alone else {}
        for name, job in alone.items():
            if cause := self._cause_of_end(job, states.get(job)):
                await self._end(name, job, cause)
        await submit_jobs(self._cluster)
        jobs = submitted_jobs(self._cluster)
        failures = [self._records.get(job, _Record()).failure for job in jobs.values()]
        return failures[0] if failures and all(failures) else ""

    def _cause_of_end(self, job: Any, state: State | None) -> str:
        """Why a job that has no worker will not bring one, or "" if it still may."""
        record = self._records[job]
        if job.refusal:
            return job.refusal
        with suppress(OSError):  # there is no file until the job starts
            if status := job.status_file.read_text(encoding="ascii").strip():
                return _with_log(job, f"ended with exit status {status}")
            record.checks_alone += 1
        if state and state.ended:
            return _with_log(job, state.words)
        if record.checks_alone > START_CHECKS:
            seconds = START_CHECKS * CHECK_SECONDS
            return _with_log(job, f"ran for {seconds:g} seconds without reaching the scheduler")
        return ""

    async def _end(self, name: str, job: Any, cause: str) -> None:
        """Drop a job, so that the adaptive cluster submits another, or else mark it as failed."""
        record = self._records[job]
        if not record.registered:
            if len(submitted_jobs(self._cluster)) > 1 or self._retries:
                logging.getLogger("parsubset").warning("A worker did not start: %s", cause)
            if not self._retries:
                record.failure = cause
                await job.close()
                return
            self._retries -= 1
        await self._cluster.scale_down([name])


def _with_log(job: Any, what: str) -> str:
    """Say what became of a job, with the end of its log, or else with the place to look."""
    folder = Path(job.log_directory or ".").absolute()
    # Slurm and LSF write NAME-ID.out and .err, and PBS and Grid Engine NAME.oID and .eID.
    pattern = re.compile(rf".*(-{job.job_id}\.(err|out)|\.[eo]{job.job_id})")
    with suppress(OSError):
        for log in sorted(path for path in folder.iterdir() if pattern.fullmatch(path.name)):
            with log.open("rb") as file:
                file.seek(max(log.stat().st_size - LOG_BYTES, 0))
                lines = file.read().decode(errors="replace").strip().splitlines()[-LOG_LINES:]
            if lines:
                return "\n  ".join([f"job {job.job_id} {what}. Its log '{log}' ends:", *lines])
    return (
        f"job {job.job_id} {what}. Look for its log in '{folder}' (the setting log_directory), "
        "and check that the nodes see that folder and shared_temp_directory"
    )

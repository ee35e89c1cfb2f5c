"""Ask a batch system which of the user's jobs are pending or running. dask-jobqueue never does."""

import asyncio
import getpass
import os
import re
import time
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from parsubset.dask_internals import submitted_jobs

# Sites ask that their queue be polled no more than a few times a minute.
QUEUE_SECONDS = 15.0
ANSWER_SECONDS = 60.0
CLUSTERS_DIRECTIVE = re.compile(r"""(?m)^#SBATCH(?: .*)? (?:-M|--clusters?)[= "']*([\w.,-]+)""")


class Listing(NamedTuple):
    """How a system lists a user's jobs, one a line, with the job's number first."""

    command: str  # the user's name follows
    state_column: int
    ended: str  # the states of jobs that are still listed, but will not run


SYSTEMS = {
    "slurm": Listing(
        "squeue --noheader --all --states=all --Format=JobID:30,State:30 --user",
        1,
        "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT",
    ),
    "pbs": Listing("qstat -u", -2, "C F"),
    "sge": Listing("qstat -u", 4, "Eqw"),
    "lsf": Listing("bjobs -a -w -u", 2, "DONE EXIT"),
}


class State(NamedTuple):
    words: str  # they follow "job 12"
    ended: bool


# A queue may take a moment to list a new job, so it must miss one twice.
_UNLISTED, _GONE = State("is not listed", False), State("has left the queue", True)


class _Poller:
    """The one source of questions about a cluster's jobs."""

    def __init__(self) -> None:
        self.states: WeakKeyDictionary[Any, State] = WeakKeyDictionary()  # by job
        self._asking: asyncio.Task | None = None
        self._due = 0.0

    def refresh(self, system: str, jobs: list[Any]) -> None:
        if self._asking is None and time.monotonic() >= self._due:
            self._asking = asyncio.create_task(self._ask(system, jobs))

    async def _ask(self, system: str, jobs: list[Any]) -> None:
        places = {job: _slurm_clusters(job) if system == "slurm" else "" for job in jobs}
        listed = {place: await read_queue(system, place) for place in set(places.values())}
        for job, place in places.items():
            before = self.states.pop(job, None)
            if (states := listed[place]) is not None:
                absent = _GONE if before in (_UNLISTED, _GONE) else _UNLISTED
                self.states[job] = states.get(job.job_id, absent)
        self._asking, self._due = None, time.monotonic() + QUEUE_SECONDS


_POLLERS: WeakKeyDictionary[Any, _Poller] = WeakKeyDictionary()  # by cluster


def job_states(cluster: Any) -> dict[Any, State | None]:
    """Each job's last known state. Call this on the cluster's loop; it never waits."""
    jobs = [job for job in submitted_jobs(cluster).values() if job.job_id]
    if not jobs or (system := cluster.job_cls.config_name) not in SYSTEMS:
        return {}
    poller = _POLLERS.setdefault(cluster, _Poller())
    poller.refresh(system, jobs)
    return {job: poller.states.get(job) for job in jobs}


def _slurm_clusters(job: Any) -> str:
    """Where sbatch said that it sent a job, or else where it was asked to, if anywhere."""
    return (
        job.cancel_command.partition(" -M ")[2]
        or os.environ.get("SBATCH_CLUSTERS")
        or ",".join(CLUSTERS_DIRECTIVE.findall(job.job_script())[-1:])
    )


async def read_queue(system: str, clusters: str = "") -> dict[str, State] | None:
    """The state of each listed job by its number, or None if the system does not answer."""
    listing, elsewhere = SYSTEMS[system], ["-M", clusters] if clusters else []
    try:
        output = await _output(*listing.command.split(), getpass.getuser(), *elsewhere)
    except (KeyError, OSError):  # the user has no name, or the command is missing, fails or hangs
        return None
    states = {}
    for words in map(str.split, output.splitlines()):
        with suppress(IndexError):
            if number := re.match(r"\d+", words[0]):
                name = words[listing.state_column]
                states[number[0]] = State(f"is in the state {name}", name in listing.ended.split())
    return states


async def _output(*command: str) -> str:
    process = await asyncio.create_subprocess_exec(
        *command, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(), ANSWER_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise ChildProcessError(command[0])
    return output.decode(errors="replace")

"""Ask a batch system which of the user's jobs are pending or running. dask-jobqueue never does."""

import asyncio
import getpass
import re
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from typing import Any, NamedTuple

from parsubset.dask_internals import submitted_jobs

# Sites ask that their queue be polled no more than a few times a minute.
QUEUE_SECONDS = 15.0
ANSWER_SECONDS = 60.0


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
    name: str  # in the system's own words
    ended: bool


async def job_states(system: str) -> dict[str, State] | None:
    """The state of each listed job by its number, or None if the system does not answer."""
    listing = SYSTEMS[system]
    try:
        output = await _output(*listing.command.split(), getpass.getuser())
    except (KeyError, OSError):  # the user has no name, or the command is missing, fails or hangs
        return None
    states = {}
    for words in map(str.split, output.splitlines()):
        with suppress(IndexError):
            if number := re.match(r"\d+", words[0]):
                name = words[listing.state_column]
                states[number[0]] = State(name, name in listing.ended.split())
    return states


async def has_jobs_queued(cluster: Any) -> bool | None:
    """Whether a job of this cluster is pending or running, or None if that cannot be known."""
    jobs = submitted_jobs(cluster).values()
    if not jobs or (system := cluster.job_cls.config_name) not in SYSTEMS:
        return None
    if (states := await job_states(system)) is None:
        return None
    return any(job.job_id in states and not states[job.job_id].ended for job in jobs)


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

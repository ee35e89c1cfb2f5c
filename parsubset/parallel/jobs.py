"""Workers as jobs of Slurm, PBS, SGE or LSF, through dask-jobqueue."""

import re
import shlex
import signal
import sys
from pathlib import Path
from typing import Any

from distributed import Status

from parsubset.errors import ClusterError, InputError
from parsubset.parallel.keys import security_of

SYSTEMS = ("slurm", "pbs", "sge", "lsf")
# dask-jobqueue pastes values into the script as they are. These go into its shell command,
SHELL_WORDS = ("python", "local_directory", "interface", "death_timeout")
# and these into its directives, where each system has its own rules for quotes, or none.
DIRECTIVE_WORDS = (
    *("name", "job_name", "queue", "account", "project"),
    *("log_directory", "walltime", "resource_spec", "job_mem"),
)
PLAIN_WORD = re.compile(r"[\w@+=:,./-]+")
LISTS = ("job_script_prologue", "job_extra_directives", "job_directives_skip", "worker_extra_args")


def job_cluster(system: str, options: dict[str, Any], settings: Path) -> Any:
    """A scheduler in this process, with no job yet. All use the keys that `settings` names."""
    for name in ("security", "protocol"):
        if name in options:
            raise InputError(f"{name} cannot be set, since jobs always use TLS with their own keys")
    for name in DIRECTIVE_WORDS:
        if (value := options.get(name)) is not None and not PLAIN_WORD.fullmatch(str(value)):
            raise InputError(
                f"{name} is {value!r}, but a job's directives take only letters, digits and "
                "@+=:,./-_ (a path may be relative)"
            )
    for name in LISTS:
        if not isinstance(options.get(name, []), list):
            raise InputError(f"{name} must be a list, as in {name}: [{options[name]!r}]")
    cluster_class = getattr(_import_jobqueue(), f"{system.upper()}Cluster")

    class Job(cluster_class.job_cls):  # type: ignore[name-defined]
        def __init__(self, scheduler: str, **given: Any) -> None:
            given |= {n: shlex.quote(str(given[n])) for n in SHELL_WORDS if given.get(n)}
            extra = given.get("worker_extra_args", [])
            given["worker_extra_args"] = [shlex.quote(str(word)) for word in extra]
            super().__init__(shlex.quote(scheduler), **given | {"security": None})

        async def close(self) -> None:
            await super().close()
            self.status = Status.closed  # Dask asserts this, which would hide why a job failed

    # The kernel holds no lock, so one process a job serves all its cores and compiles once.
    defaults = {"processes": 1, "python": sys.executable, "job_name": "parsubset"}
    export = f"export DASK_CONFIG={shlex.quote(str(settings))}"
    options = options | {"job_script_prologue": [*options.get("job_script_prologue", []), export]}
    return cluster_class(**defaults | options, job_cls=Job, security=security_of(settings))


def start_jobs(cluster: Any, least: int, most: int) -> None:
    """Submit the first jobs. Later, jobs that end are replaced, and more are added up to `most`."""

    async def submit() -> None:  # unlike `scale`, this lets a refusal reach the user
        for _ in range(least):
            cluster.worker_spec.update(cluster.new_worker_spec())
        await cluster

    try:
        cluster.sync(submit)
    except (OSError, RuntimeError, ValueError) as error:
        command = cluster.job_cls.submit_command
        raise ClusterError(f"{command} could not submit a job: {error}") from error
    cluster.adapt(minimum_jobs=least, maximum_jobs=most)


def _import_jobqueue() -> Any:
    usual = signal.getsignal(signal.SIGINT)
    try:
        import dask_jobqueue
    except ImportError as error:
        raise ClusterError(
            "jobs need dask-jobqueue; install parsubset's `cluster` extra"
        ) from error
    if signal.getsignal(signal.SIGINT) is not usual:  # its own turns Ctrl-C into a silent success
        signal.signal(signal.SIGINT, usual)
    return dask_jobqueue

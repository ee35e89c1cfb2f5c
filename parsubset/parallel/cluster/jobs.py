"""Workers as jobs of Slurm, PBS, SGE or LSF, through dask-jobqueue."""

import asyncio
import re
import shlex
import signal
import sys
import uuid
from itertools import takewhile
from pathlib import Path
from typing import Any

import dask
from distributed import Status

from parsubset.dask_internals import submit_jobs, submitted_jobs
from parsubset.errors import ClusterError, InputError
from parsubset.parallel.keys import NO_HTTP, security_of

# dask-jobqueue pastes these into directives as they are, where a space would end the value.
DIRECTIVE_WORDS = ("job_name", "queue", "account", "project", "log_directory", "walltime")
LISTS = ("job_script_prologue", "job_extra_directives", "job_directives_skip", "worker_extra_args")
# A busy batch system can take minutes to accept a job.
SUBMIT_SECONDS = 300


def site_setting(system: str, options: dict[str, Any], name: str) -> Any:
    """A value from the site's or user's jobqueue.yaml, or dask-jobqueue's default."""
    _import_jobqueue()
    return dask.config.get(f"jobqueue.{options.get('config_name', system)}.{name}", None)


def job_cluster(system: str, options: dict[str, Any], settings: Path) -> Any:
    """A scheduler in this process, with no job yet. All use the keys that `settings` names.

    The options come before the site's jobqueue.yaml, and that comes before our defaults.
    """
    _check(options)
    cluster_class = getattr(_import_jobqueue(), f"{system.upper()}Cluster")

    def chosen(name: str) -> Any:
        return options.get(name, site_setting(system, options, name))

    # The kernel holds no lock, so one process a job serves all its cores and compiles once.
    ours: dict[str, Any] = {"processes": chosen("processes") or 1}
    ours["python"] = chosen("python") or shlex.quote(sys.executable)
    if "job_name" not in options and site_setting(system, options, "name") == "dask-worker":
        ours["job_name"] = "parsubset"
    ours["job_script_prologue"] = chosen("job_script_prologue") or chosen("env_extra") or []
    security = security_of(settings)
    scheduler = (site_setting(system, options, "scheduler_options") or {}) | NO_HTTP
    scheduler |= options.get("scheduler_options", {}) | {"protocol": "tls://", "security": security}
    ours |= {"scheduler_options": scheduler, "security": security}
    return cluster_class(**options | ours, job_cls=_job_class(cluster_class.job_cls, settings))


def start_jobs(cluster: Any, least: int, most: int) -> None:
    """Submit the first jobs. Later, jobs that end are replaced, and more are added up to `most`."""
    cluster.sync(submit_jobs, cluster, least)
    for job in submitted_jobs(cluster).values():
        if job.refusal:
            raise ClusterError(job.refusal)
    cluster.adapt(minimum_jobs=least, maximum_jobs=most)


def _check(options: dict[str, Any]) -> None:
    for name in ("security", "protocol"):
        if name in options:
            raise InputError(f"{name} cannot be set, since jobs always use TLS with their own keys")
    for name in DIRECTIVE_WORDS:
        if re.search(r"\s", str(options.get(name))):
            raise InputError(f"{name} is {options[name]!r}, but a job's directive takes no space")
    for name in LISTS:
        if not isinstance(options.get(name, []), list):
            raise InputError(f"{name} must be a list, as in {name}: [{options[name]!r}]")


def _job_class(base: Any, settings: Path) -> type:
    class Job(base):
        """Uses the keys, and leaves word of its start and end.

        A cluster file is the user's own script, so its values reach the shell unquoted.
        """

        def __init__(self, scheduler: str, **given: Any) -> None:
            self.refusal = ""
            # It is empty while the script runs, and then holds its exit status.
            self.status_file = settings.with_name(f"job-{uuid.uuid4().hex}")
            prologue = _prologue(given["job_script_prologue"], self.status_file, settings)
            given |= {"job_script_prologue": prologue, "security": None}
            super().__init__(shlex.quote(scheduler), **given)
            # Grid Engine may ignore the shebang for the queue's shell, which is often csh.
            if base.config_name == "sge" and not re.search(r"(?m)^#\$ .*-S\s", self.job_script()):
                self.job_header += "\n#$ -S /bin/bash"

        def _job_id_from_submit_output(self, out: str) -> str:
            # Without -M, scancel would look for this number on the wrong Slurm cluster.
            named = re.search(r"(?m)(?:job \d+ on cluster |^\d+;)([\w.-]+)$", out)
            if named and base.config_name == "slurm":
                self.cancel_command = f"{base.cancel_command} -M {named[1]}"
            return super()._job_id_from_submit_output(out)

        async def start(self) -> None:
            try:
                await asyncio.wait_for(super().start(), SUBMIT_SECONDS)
            except (OSError, RuntimeError, ValueError) as error:
                # Dask would only log this, and submit the job again without end.
                cause = str(error) or "it does not answer"
                self.refusal = f"{self.submit_command} could not submit a job: {cause}"
                self.status = Status.running

        async def close(self) -> None:
            await super().close()
            self.status = Status.closed  # Dask asserts this, which would hide why a job failed

    return Job


def _prologue(lines: list[str], status_file: Path, settings: Path) -> list[str]:
    lines = [line for line in lines if line]
    # Directives count only before the first command.
    directives = list(takewhile(lambda line: str(line).startswith("#"), lines))
    return [
        *directives,
        f"parsubset_status={shlex.quote(str(status_file))}",
        ': >"$parsubset_status"',
        """trap '{ echo $? >"$parsubset_status"; } 2>/dev/null' EXIT""",
        *lines[len(directives) :],
        f"export DASK_CONFIG={shlex.quote(str(settings))}",
    ]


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

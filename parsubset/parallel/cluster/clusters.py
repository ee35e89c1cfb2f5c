"""`cluster`: start workers from a configuration file, or join a scheduler that is running."""

import asyncio
import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import dask
import yaml
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from parsubset.dask_internals import quiet_logs, server_type
from parsubset.errors import ClusterError, InputError
from parsubset.parallel.cluster.batch_queue import SYSTEMS
from parsubset.parallel.cluster.job_watch import JobWatch, raise_if_jobs_failed
from parsubset.parallel.cluster.jobs import job_cluster, site_setting, start_jobs
from parsubset.parallel.keys import CLOSE_HTTP, LOG_LENGTH, LOOPBACK, NO_HTTP, make_keys
from parsubset.parallel.pool import Pool
from parsubset.parallel.stop import signals_as_interrupts

File = str | os.PathLike[str]

# A terminal sends Ctrl-C and SIGHUP to the workers too, but the client is the one to stop them.
IGNORE_TERMINAL = """import signal
for name in {"SIGINT", "SIGHUP"} & set(dir(signal)):
    signal.signal(getattr(signal, name), signal.SIG_IGN)
"""
CONNECT_SECONDS = 10
KEYS_FOLDER = "shared_temp_directory"
CLIENT_CERTIFICATE = "distributed.comm.tls.client.cert"


@contextmanager
def cluster(
    config: File | None = None, *, scheduler_file: File | None = None, address: str | None = None
) -> Iterator[Client | None]:
    """A client for the length of a `with` block. A cluster that it starts ends with the block.

    Parameters
    ----------
    config
        A YAML file like those in `cluster_configs/`: local processes, or jobs of Slurm, PBS, SGE
        or LSF. Both use TLS with throw-away keys, and local processes listen on loopback only.
    scheduler_file, address
        A scheduler that is running already. For TLS, Dask's own settings name the keys.

    Yields
    ------
    distributed.Client or None
        None if nothing is given, which as a search's `client` means local threads.

    Raises
    ------
    InputError
        If a file cannot be read, or a setting or the address is not valid.
    ClusterError
        If the scheduler cannot be reached, or the jobs are refused or bring no worker.

    Notes
    -----
    While a cluster that it started is up, SIGTERM and SIGHUP raise KeyboardInterrupt unless they
    have a handler, so that the jobs are cancelled and the keys removed.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     config = pathlib.Path(folder, "local.yaml")
    ...     _ = config.write_text("{kind: local, workers: 1, threads: 2}")
    ...     with cluster(config) as client:
    ...         print(list(client.nthreads().values()))
    [2]
    >>> with cluster() as client:
    ...     print(client)
    None
    """
    if sum(choice is not None for choice in (config, scheduler_file, address)) > 1:
        raise InputError("give only one of a cluster file, a scheduler file and an address")
    with ExitStack() as stack:
        if config is not None:
            stack.enter_context(signals_as_interrupts())
            client = _start(config, stack)
            try:
                yield client
            except Exception:
                raise_if_jobs_failed(client.cluster)  # Dask's own error only says "cancelled"
                raise
        elif scheduler_file is not None:
            yield stack.enter_context(_join(_address_in(scheduler_file)))
        else:
            yield None if address is None else stack.enter_context(_join(address))


def _start(config: File, stack: ExitStack) -> Client:
    options = _read(config)
    stack.enter_context(dask.config.set({"distributed.admin.low-level-log-length": LOG_LENGTH}))
    try:
        kind = str(options.pop("kind", None)).lower()
        if kind == "local":
            return stack.enter_context(Client(stack.enter_context(_local(options))))
        if kind not in SYSTEMS:
            raise InputError(f"it needs `kind:` with one of local, {', '.join(SYSTEMS)}")
        least = _count(options, "jobs", 1, least=0)
        most = _count(options, "max_jobs", least, least=max(least, 1))
        folder = options.pop(KEYS_FOLDER, site_setting(kind, options, KEYS_FOLDER))
        settings = make_keys(os.path.expandvars(folder or "~"))
        stack.callback(shutil.rmtree, settings.parent, ignore_errors=True)
        jobs = stack.enter_context(job_cluster(kind, options, settings))
    except ClusterError:
        raise
    except (RuntimeError, TypeError, ValueError) as error:
        # Dask checks the options that are its own, and may add all the others to its message.
        cause = str(error).split(". Very likely")[0]
        raise InputError(f"cannot start the cluster in '{config}': {cause}") from error
    start_jobs(jobs, least, most)
    client = stack.enter_context(Client(jobs))
    stack.enter_context(JobWatch(jobs, client))
    return client


def _local(options: dict[str, Any]) -> LocalCluster:
    threads = _count(options, "threads", 1)
    workers = _count(options, "workers", max(CPU_COUNT // threads, 1))
    memory_limit = options.pop("memory_limit", "auto")
    tls = options.pop("tls", True)
    if not isinstance(tls, int):
        raise InputError(f"tls is {tls!r}; it must be true or false")
    if options:
        raise InputError(
            f"{next(iter(options))!r} is not one of kind, workers, threads, memory_limit and tls"
        )
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        memory_limit=memory_limit,
        host=LOOPBACK,
        protocol="tls://" if tls else "tcp://",
        security=True if tls else None,
        scheduler_kwargs=NO_HTTP,
        preload=[IGNORE_TERMINAL + CLOSE_HTTP],
        silence_logs=logging.ERROR,
    )


def _count(options: dict[str, Any], name: str, default: int, least: int = 1) -> int:
    value = options.pop(name, default)
    if type(value) is not int or value < least:
        raise InputError(f"{name} is {value!r}; it must be a whole number of at least {least}")
    return value


class _Loader(yaml.SafeLoader):
    """Keeps 10:00:00 and 0123 as text, where YAML sees numbers in bases 60 and 8."""

    def whole_number(self, node: yaml.ScalarNode) -> int | str:
        number = self.construct_yaml_int(node)
        return number if str(number) == node.value else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.whole_number)


def _read(config: File) -> dict[str, Any]:
    try:
        options = yaml.load(Path(config).read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"cannot read the cluster file '{config}': {error.strerror}") from error
    except yaml.YAMLError as error:
        raise InputError(f"the cluster file '{config}' is not valid YAML: {error}") from error
    if not isinstance(options, dict):
        raise InputError(f"the cluster file '{config}' must hold settings such as `kind: local`")
    return {str(k).replace("-", "_"): value for k, value in options.items() if value is not None}


def _address_in(scheduler_file: File) -> str:
    try:
        return str(json.loads(Path(scheduler_file).read_bytes())["address"])
    except OSError as error:
        message = f"cannot read the scheduler file '{scheduler_file}': {error.strerror}"
        raise InputError(message) from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"'{scheduler_file}' is not a Dask scheduler file") from error


@contextmanager
def _join(address: str) -> Iterator[Client]:
    if str(address).startswith("tls://") and not dask.config.get(CLIENT_CERTIFICATE, None):
        raise InputError(
            f"the scheduler at {address} uses TLS; set DASK_CONFIG to the settings file that "
            "names its keys"
        )
    try:
        # A client would wait for ever at a port that accepts but does not answer, such as the
        # dashboard's, and one that fails to connect would stay behind as the active client.
        with closing(Pool(1)) as pool:  # a notebook's own thread has an event loop already
            pool.submit(asyncio.run, _ping(address)).result()
        client = Client(address, timeout=CONNECT_SECONDS)
    except (TypeError, ValueError) as error:
        raise InputError(f"{address!r} is not a scheduler's address: {error}") from error
    except (OSError, RuntimeError) as error:
        cause = str(error.__cause__ or error) or "it does not answer"
        raise ClusterError(
            f"cannot join the scheduler at {address}: {cause}; check that it runs, that the port "
            "is not its dashboard's, and whether it uses tls://"
        ) from error
    try:
        yield client
    finally:
        # A client that has lost its scheduler tries to reconnect, and logs tracebacks when stopped.
        with nullcontext() if client.status == "running" else quiet_logs():
            client.close()


async def _ping(address: str) -> None:
    async with asyncio.timeout(CONNECT_SECONDS):
        if (kind := await server_type(address)) in ("Worker", "Nanny"):
            raise ValueError(f"it is that of a {kind.lower()}")

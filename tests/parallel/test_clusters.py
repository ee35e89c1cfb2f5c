import asyncio
import itertools
import json
import logging
import os
import signal
import socket
import stat
import sys
from contextlib import contextmanager

import dask
import psutil
import pytest
import yaml
from distributed import Client

from parsubset import ClusterError, InputError, best_subsets, cluster
from parsubset.parallel.cluster import batch_queue, clusters, job_watch, jobs, monitor
from parsubset.parallel.keys import LOG_LENGTH, NO_HTTP, make_keys
from parsubset.parallel.workers import map_tasks
from tests.parallel.searches import PATIENCE, ROOT, assert_same, noise, undisturbed, wait_until

CONFIGS = ROOT / "cluster_configs"
AWKWARD = "it's a $(touch oops) `folder`; é"
FAR_QUEUE = '[[ $* == *"-M far" ]] || exit 0; echo >>asked; echo CLUSTER: far; echo 1 PENDING'
DIRECTIVES = {
    "slurm": ["#SBATCH --cpus-per-task=8", "#SBATCH --mem=4G", "#SBATCH -t 01:00:00"],
    "pbs": ["#PBS -l select=1:ncpus=8:mem=3815MB", "#PBS -l walltime=01:00:00"],
    "sge": ["#$ -S /bin/bash", "#$ -pe smp 8", "#$ -l h_rt=01:00:00"],
    "lsf": ["#BSUB -n 8", "#BSUB -W 01:00", '#BSUB -R "span[hosts=1]"'],
}


@pytest.fixture
def config(tmp_path, monkeypatch):
    """A shipped file with some changes, on loopback. Jobs go to commands in `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / AWKWARD).mkdir()
    for name in ("sbatch", "qsub", "bsub", "scancel", "qdel", "bkill"):
        command(name, "echo 1")
    for name in ("squeue", "qstat", "bjobs"):
        command(name, "exit 1")
    command("lsid", "echo IBM Spectrum LSF Standard 10.1.0.0")

    def write(kind, **changes):
        options = yaml.safe_load((CONFIGS / f"{kind}.yaml").read_text())
        if kind != "local":
            options |= {"jobs": 1, "interface": "lo", "shared_temp_directory": AWKWARD}
        (tmp_path / "cluster.yaml").write_text(yaml.safe_dump(options | changes))
        return tmp_path / "cluster.yaml"

    return write


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(job_watch, "CHECK_SECONDS", 0.02)
    monkeypatch.setattr(batch_queue, "QUEUE_SECONDS", 0.02)
    monkeypatch.setattr(monitor, "TICK_SECONDS", 0.02)
    monkeypatch.setattr("parsubset.parallel.workers.POLL_SECONDS", 0.02)


@pytest.fixture
def notices(monkeypatch):
    """Not `caplog`, whose handler a cluster of jobs silences along with Dask's."""
    said = []
    logger = logging.getLogger("parsubset")
    monkeypatch.setattr(logger, "filters", [lambda record: said.append(record.getMessage())])
    return said


def run_a_task(client, **options):
    return map_tasks(abs, [-1], name="abs", client=client, **options)


def command(name, body):
    with open(name, "w", encoding="utf-8") as file:
        file.write(f"#!/bin/bash\n{body}\n")
    os.chmod(name, 0o755)


def listening(*pids):
    connections = (c for pid in pids for c in psutil.Process(pid).net_connections())
    return {f"{c.laddr.ip}:{c.laddr.port}" for c in connections if c.status == "LISTEN"}


def assert_only_dask_listens(client, before, scheme):
    workers = client.scheduler_info()["workers"]
    addresses = {client.scheduler.address, *workers, *(w["nanny"] for w in workers.values())}
    assert all(address.startswith(f"{scheme}://127.0.0.1:") for address in addresses)
    pids = [*client.run(os.getpid).values(), *client.run(os.getpid, nanny=True).values()]
    assert listening(os.getpid(), *pids) - before == {a.split("//")[1] for a in addresses}


def test_local_processes_open_only_their_own_ports_on_loopback(config):
    before = listening(os.getpid())
    with cluster(config("local", workers=2)) as client:
        assert_only_dask_listens(client, before, "tls")
        assert len(client.nthreads()) == 2
        streams = client.cluster.scheduler.stream_comms.values()
        assert {stream.recent_message_log.maxlen for stream in streams} == {LOG_LENGTH}
        assert_same(best_subsets(*noise(44), top=3, client=client), undisturbed(44, 3))
    assert listening(os.getpid()) == before


@pytest.mark.parametrize("kind", DIRECTIVES)
def test_a_job_script_asks_for_its_resources_and_quotes_our_own_paths(
    config, tmp_path, monkeypatch, kind
):
    command(python := f"{AWKWARD}/python", 'printf "%s\\n" "$DASK_CONFIG" "$@" >arguments')
    for name in ("sbatch", "qsub", "bsub"):
        command(name, 'cat "$@" >job.sh; bash job.sh; echo 1')
    monkeypatch.setattr(sys, "executable", python)
    path = config(kind)
    handler = signal.getsignal(signal.SIGINT)
    with cluster(path) as client:
        settings, *arguments = (tmp_path / "arguments").read_text().splitlines()
        assert os.path.isfile(settings)
        assert client.scheduler.address in arguments
        assert client.scheduler.address.startswith("tls://")
    assert arguments[arguments.index("--nthreads") + 1] == "8"
    assert set(DIRECTIVES[kind]) <= set((tmp_path / "job.sh").read_text().splitlines())
    assert not (tmp_path / "oops").exists()
    assert not os.path.exists(os.path.dirname(settings))
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_cluster_files_values_are_read_by_the_shell(config, tmp_path, monkeypatch):
    command("singularity", 'printf "%s\\n" "$@" >arguments')
    command("sbatch", 'TMPDIR=/node/scratch bash "$1"; echo 1')
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    values = {
        "python": "singularity exec image.sif python",
        "local_directory": "$TMPDIR",
        "worker_extra_args": ["--resources GPU=1", "--lifetime", 3300],
        "shared_temp_directory": "$SCRATCH",
        "job_name": "fit[1]",
    }
    with cluster(config("slurm", **values)):
        assert list(tmp_path.glob(".parsubset-*"))
        arguments = (tmp_path / "arguments").read_text()
    assert arguments.startswith("exec\nimage.sif\npython\n-m\n")
    assert "\n/node/scratch\n--resources\nGPU=1\n--lifetime\n3300\n" in arguments


def test_a_job_joins_by_tls_and_opens_no_other_port(config, start, tmp_path):
    command("qsub", 'cp "$1" job.sh; set -m; bash job.sh >job.log 2>&1 & echo $!')
    command("qdel", 'kill -KILL -- "-$1"')
    before = listening(os.getpid())
    with cluster(config("pbs", cores=1)) as client:
        assert_same(best_subsets(*noise(44), top=3, client=client), undisturbed(44, 3))
        assert_only_dask_listens(client, before, "tls")

        with (
            pytest.raises(InputError, match="DASK_CONFIG"),
            cluster(address=client.scheduler.address),
        ):
            pass
        (tmp_path / "scheduler.json").write_text(json.dumps({"address": client.scheduler.address}))
        code = "import parsubset\nwith parsubset.cluster(scheduler_file='scheduler.json') as c:"
        (settings,) = (tmp_path / AWKWARD).glob(".parsubset-*/dask.yaml")
        guest = start("-c", f"{code} print(len(c.nthreads()))", DASK_CONFIG=str(settings))
        assert guest.communicate(timeout=PATIENCE)[0] == "1\n"


@pytest.mark.parametrize(("tls", "scheme"), [(True, "tls"), (False, "tcp")])
def test_the_tls_setting_of_local_processes_is_obeyed(monkeypatch, tls, scheme):
    monkeypatch.setattr(clusters, "LocalCluster", dict)
    options = clusters._local({"tls": tls})
    assert (options["protocol"], bool(options["security"])) == (f"{scheme}://", tls)


def test_a_sites_settings_fill_in_what_the_file_leaves_out(config, tmp_path, monkeypatch):
    command("sbatch", 'cp "$1" job.sh; echo 1')
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    site = {
        "name": "site",
        "python": "/site/python",
        "processes": 2,
        "walltime": "00:05:00",
        "local-directory": "$TMPDIR",
        "shared-temp-directory": "$SCRATCH",
        "job-script-prologue": ["#SBATCH --exclusive", "module load site"],
        "worker-extra-args": ["--lifetime 55m"],
        "scheduler-options": {"allowed_failures": 7, "dashboard_address": "127.0.0.1:8787"},
    }
    before = listening(os.getpid())
    with (
        dask.config.set({f"jobqueue.slurm.{name}": value for name, value in site.items()}),
        cluster(config("slurm", shared_temp_directory=None)) as client,
    ):
        assert client.cluster.scheduler.allowed_failures == 7
        assert listening(os.getpid()) - before == {client.scheduler.address.removeprefix("tls://")}
        assert list(tmp_path.glob(".parsubset-*"))
    *lines, worker = filter(None, (tmp_path / "job.sh").read_text().splitlines())
    assert {"#SBATCH -J site", "#SBATCH -t 01:00:00", "module load site"} <= set(lines)
    assert all(line.startswith("#") for line in lines[: lines.index("#SBATCH --exclusive")])
    for words in ("/site/python ", "--nworkers 2", "--local-directory $TMPDIR", "--lifetime 55m"):
        assert words in worker


def test_grid_engine_keeps_a_shell_that_the_user_names(config):
    with cluster(config("sge", job_extra_directives=["-S /bin/ksh"])) as client:
        assert client.cluster.job_script().count("-S ") == 1


def test_a_job_that_dies_at_start_is_reported_with_its_log(config, impatient):
    command("sbatch", 'bash "$1" >slurm-7.out 2>&1; echo 7')
    with cluster(config("slurm", python="/no/python", jobs=2)) as client:
        for _ in range(2):
            with pytest.raises(ClusterError, match=r"(?s)status 127.*slurm-7\.out.*/no/python"):
                run_a_task(client)


def test_jobs_that_die_end_any_wait_on_the_client(config, impatient):
    command("sbatch", 'bash "$1" &>/dev/null; echo 7')
    path = config("slurm", job_script_prologue=["exit 3"], log_directory="logs")
    with pytest.raises(ClusterError, match=r"status 3.*log in '.*logs'"), cluster(path) as client:
        client.submit(abs, -1).result(PATIENCE)
    assert dask.delayed(abs)(-1).compute() == 1


@pytest.mark.parametrize(
    ("listing", "message"), [("echo 1 NODE_FAIL", "state NODE_FAIL"), ("true", "left the queue")]
)
def test_a_job_that_never_runs_its_script_is_reported(config, impatient, listing, message):
    command("squeue", listing)
    with (
        pytest.raises(ClusterError, match=f"job 1 .*{message}"),
        cluster(config("slurm")) as client,
    ):
        run_a_task(client)


def test_a_job_that_runs_without_registering_is_cancelled(config, impatient, monkeypatch, tmp_path):
    monkeypatch.setattr(job_watch, "START_CHECKS", 3)
    command("sbatch", 'bash "$1"; echo 1')
    command("scancel", "touch cancelled")
    with cluster(config("slurm", job_script_prologue=["exec true"])) as client:
        with pytest.raises(ClusterError, match="without reaching the scheduler"):
            run_a_task(client)
        assert (tmp_path / "cancelled").exists()


def assert_waits(client, notices):
    def leave_after_many_answers(finished):
        if monitor.QUEUED in notices and os.path.getsize("asked") > 5:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        run_a_task(client, on_wait=leave_after_many_answers)
    assert notices == [monitor.WAITING, monitor.QUEUED]


def test_pending_jobs_are_waited_for_with_a_notice(config, impatient, monkeypatch, notices):
    monkeypatch.setattr(job_watch, "START_CHECKS", 3)
    command("squeue", "echo >>asked; echo 1 PENDING")
    with cluster(config("slurm")) as client:
        assert_waits(client, notices)


def test_the_queue_is_asked_once_for_all_who_wait(config, impatient, monkeypatch, notices):
    def leave_after_many_waits(finished):
        if monitor.QUEUED in notices and next(waits) > 20:
            raise TimeoutError

    waits = itertools.count()
    monkeypatch.setattr(batch_queue, "QUEUE_SECONDS", PATIENCE)
    command("squeue", "echo >>asked; echo 1 PENDING")
    with pytest.raises(TimeoutError), cluster(config("slurm", jobs=3)) as client:
        run_a_task(client, on_wait=leave_after_many_waits)
    assert os.path.getsize("asked") == 1


@pytest.mark.parametrize("reply", ["Submitted batch job 1 on cluster far", "1;far"])
def test_a_job_on_another_slurm_cluster_is_seen_and_cancelled_there(
    config, impatient, notices, tmp_path, reply
):
    command("sbatch", f"echo '{reply}'")
    command("squeue", FAR_QUEUE)
    command("scancel", 'echo "$@" >>cancelled')
    with cluster(config("slurm", job_extra_directives=["--clusters=near,far"])) as client:
        assert_waits(client, notices)
    assert set((tmp_path / "cancelled").read_text().splitlines()) == {"-M far 1"}


@contextmanager
def own_cluster(**options):
    options |= {"n_workers": 1, "cores": 1, "memory": "1GB", "interface": "lo"}
    with (
        jobs._import_jobqueue().SLURMCluster(**options, scheduler_options=NO_HTTP) as own,
        Client(own, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("directive", ["-M far", "-Mfar", "--hold --clusters=far", "--hold"])
def test_a_users_own_jobs_on_another_slurm_cluster_are_seen(
    config, impatient, notices, monkeypatch, directive
):
    if "far" not in directive:
        monkeypatch.setenv("SBATCH_CLUSTERS", "far")
    command("squeue", FAR_QUEUE)
    with own_cluster(job_extra_directives=[directive]) as client:
        assert_waits(client, notices)


def test_dead_jobs_of_a_users_own_cluster_are_reported(config, impatient, monkeypatch):
    monkeypatch.setattr(monitor, "PATIENCE_TICKS", 20)
    command("squeue", "echo 1 FAILED")
    with own_cluster() as client, pytest.raises(ClusterError, match="have all left the queue"):
        run_a_task(client)


def test_a_job_that_ends_is_replaced_and_so_is_one_that_then_fails(config, impatient, notices):
    command("sbatch", 'echo >>submitted; set -m; bash -c "$(cat "$1")" &>log & echo $!')
    second_fails = ['[ "$(wc -l <submitted)" != 2 ] || exit 9']
    command("scancel", 'kill -KILL -- "-$1"')
    with cluster(config("slurm", cores=1, nanny=False, job_script_prologue=second_fails)) as client:
        client.wait_for_workers(1, PATIENCE)
        (first,) = client.run(os.getpid).values()
        assert run_a_task(client) == [1]
        os.kill(first, signal.SIGKILL)
        assert run_a_task(client) == [1]
    assert sum("did not start" in notice for notice in notices) == 1


@pytest.mark.parametrize(
    ("system", "program", "line", "pending", "ended"),
    [
        ("slurm", "squeue", "{} {}", "PENDING", "FAILED"),
        ("pbs", "qstat", "{}.head me workq parsubset -- 1 8 4gb 01:00 {} --", "Q", "C"),
        ("sge", "qstat", "  {} 0.55500 parsubset me {} 01/02/2026 10:00:00 8", "qw", "Eqw"),
        ("lsf", "bjobs", "{} me {} normal head - parsubset Jan 2 10:00", "PEND", "EXIT"),
    ],
)
def test_each_systems_queue_is_read(config, system, program, line, pending, ended):
    assert asyncio.run(batch_queue.read_queue(system)) is None
    listing = ["JOBID USER", "-----", "", line.format(11, pending), line.format(12, ended)]
    command(program, "echo '{}'".format("\n".join(listing)))
    states = asyncio.run(batch_queue.read_queue(system))
    assert {number: state.ended for number, state in states.items()} == {"11": False, "12": True}


def test_sigterm_outside_a_search_cancels_the_jobs_and_removes_the_keys(config, tmp_path):
    command("scancel", "touch cancelled")
    with pytest.raises(KeyboardInterrupt), cluster(config("slurm")):
        os.kill(os.getpid(), signal.SIGTERM)
        wait_until(lambda: False)
    assert (tmp_path / "cancelled").exists()
    assert not list((tmp_path / AWKWARD).iterdir())


def test_keys_are_private(tmp_path):
    folder = make_keys(tmp_path).parent
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())]
    assert modes == [0o700, 0o600, 0o600, 0o600]


def test_a_refused_job_is_an_error_with_the_reason(config):
    command("sbatch", "echo invalid partition >&2; exit 1")
    with (
        pytest.raises(ClusterError, match=r"(?s)sbatch.*invalid partition"),
        cluster(config("slurm")),
    ):
        pass


def test_times_and_accounts_stay_as_they_were_typed(config, tmp_path):
    command("sbatch", 'cp "$1" job.sh; echo 1')
    path = config("slurm")
    path.write_text(path.read_text() + "walltime: 10:00:00\naccount: 0123\n", encoding="utf-8-sig")
    with cluster(path):
        wait_until((tmp_path / "job.sh").exists)
    lines = (tmp_path / "job.sh").read_text().splitlines()
    assert {"#SBATCH -t 10:00:00", "#SBATCH -A 0123"} <= set(lines)


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("local", {"workers": 0}, "workers is 0"),
        ("local", {"tls": "maybe"}, "tls is 'maybe'"),
        ("local", {"wokers": 2}, "wokers"),
        ("slurm", {"jobs": "many"}, "jobs is 'many'"),
        ("slurm", {"jobs": 3, "max_jobs": 2}, "max_jobs"),
        ("slurm", {"coers": 2}, "coers"),
        ("slurm", {"cores": None}, "cores"),
        ("slurm", {"security": False}, "always use TLS"),
        ("slurm", {"interface": "none9"}, "none9"),
        ("slurm", {"shared_temp_directory": "missing"}, "keys in 'missing'"),
        ("pbs", {"queue": "a\ntouch oops"}, "queue"),
        ("sge", {"log_directory": "my logs"}, "log_directory"),
        ("lsf", {"job_script_prologue": "module load python"}, "must be a list"),
    ],
)
def test_a_bad_setting_is_named(config, tmp_path, kind, changes, message):
    with (
        pytest.raises(InputError, match=rf"(?s)cluster\.yaml.*{message}"),
        cluster(config(kind, **changes)),
    ):
        pass
    assert not list((tmp_path / AWKWARD).iterdir())


@pytest.mark.parametrize(
    ("keyword", "content", "message"),
    [
        ("config", None, "cannot read"),
        ("config", "kind: [", "not valid YAML"),
        ("config", "local", "must hold settings"),
        ("config", "kind: cloud", "one of local, slurm"),
        ("scheduler_file", None, "cannot read"),
        ("scheduler_file", "a,b", "not a Dask scheduler file"),
    ],
)
def test_a_bad_file_is_named(tmp_path, keyword, content, message):
    if content:
        (tmp_path / "file").write_text(content)
    with pytest.raises(InputError, match=message), cluster(**{keyword: tmp_path / "file"}):
        pass


def test_a_bad_or_dead_address_is_named(monkeypatch):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.1)
    with pytest.raises(InputError, match="only one"), cluster("a.yaml", address="127.0.0.1:1"):
        pass
    with pytest.raises(InputError, match="not a scheduler's address"), cluster(address="a://b"):
        pass
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*unused.getsockname())
        with pytest.raises(ClusterError, match="cannot join"), cluster(address=address):
            pass
    assert best_subsets(*noise(3)).stats.finished

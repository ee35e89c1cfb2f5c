import json
import os
import signal
import socket
import stat

import psutil
import pytest
import yaml

from parsubset import ClusterError, InputError, best_subsets, cluster
from parsubset.parallel import clusters
from parsubset.parallel.keys import make_keys
from tests.parallel.searches import PATIENCE, ROOT, assert_same, noise, undisturbed, wait_until

CONFIGS = ROOT / "cluster_configs"
AWKWARD = "it's a $(touch oops) `folder`; é"
DIRECTIVES = {
    "slurm": ["#SBATCH --cpus-per-task=8", "#SBATCH --mem=4G", "#SBATCH -t 01:00:00"],
    "pbs": ["#PBS -l select=1:ncpus=8:mem=3815MB", "#PBS -l walltime=01:00:00"],
    "sge": ["#$ -pe smp 8", "#$ -l h_rt=01:00:00"],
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
    command("lsid", "echo IBM Spectrum LSF Standard 10.1.0.0")

    def write(kind, **changes):
        options = yaml.safe_load((CONFIGS / f"{kind}.yaml").read_text())
        if kind != "local":
            options |= {"jobs": 1, "interface": "lo", "shared_temp_directory": AWKWARD}
        (tmp_path / "cluster.yaml").write_text(yaml.safe_dump(options | changes))
        return tmp_path / "cluster.yaml"

    return write


def command(name, body):
    with open(name, "w") as file:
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
        assert_only_dask_listens(client, before, "tcp")
        assert len(client.nthreads()) == 2
        assert_same(best_subsets(*noise(44), top=3, client=client), undisturbed(44, 3))
    assert listening(os.getpid()) == before


@pytest.mark.parametrize("kind", DIRECTIVES)
def test_a_job_script_asks_for_its_resources_and_keeps_names_as_text(config, tmp_path, kind):
    command(python := f"{AWKWARD}/python", 'printf "%s\\n" "$DASK_CONFIG" "$@" >arguments')
    for name in ("sbatch", "qsub", "bsub"):
        command(name, 'cat "$@" >job.sh; bash job.sh; echo 1')
    path = config(kind, python=python, local_directory=AWKWARD, worker_extra_args=[AWKWARD])
    handler = signal.getsignal(signal.SIGINT)
    with cluster(path) as client:
        settings, *arguments = (tmp_path / "arguments").read_text().splitlines()
        assert os.path.isfile(settings)
        assert client.scheduler.address in arguments
        assert client.scheduler.address.startswith("tls://")
    assert arguments.count(AWKWARD) == 2
    assert arguments[arguments.index("--nthreads") + 1] == "8"
    assert set(DIRECTIVES[kind]) <= set((tmp_path / "job.sh").read_text().splitlines())
    assert not (tmp_path / "oops").exists()
    assert not os.path.exists(os.path.dirname(settings))
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_job_joins_by_tls_and_opens_no_other_port(config, start, tmp_path):
    command("qsub", 'cp "$1" job.sh; set -m; bash job.sh >job.log 2>&1 & echo $!')
    command("qdel", 'kill -- "-$1"')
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

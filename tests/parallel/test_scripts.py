"""What slurm.sbatch and mpi.sh decide, with stand-ins for the programs that they start.

`tests/parallel/slurm/run` runs them on a real Slurm.
"""

import json
import os
import shlex
import subprocess
import sys
import zipfile

import pytest

from parsubset.cli import main
from tests.parallel.searches import PATIENCE, ROOT

SCHEDULER = 'until [ "$1" = --scheduler-file ]; do shift; done; echo {} >"$2"; exec sleep 99'
PROGRAMS = {
    "python": f"""[ "$1" != -m ] || {{ mkdir keys; echo keys/dask.yaml; exit; }}
        exec {shlex.quote(sys.executable)} "$@" """,
    "parsubset": """printf '%s\\n' "$@" >>arguments; eval "$THEN" """,
    "dask": SCHEDULER,
    "dask-mpi": "",
    "mpirun": f"[[ $* != *--no-dashboard* ]] || exit 2; {SCHEDULER}",  # as dask-mpi 2022.4
    "srun": 'eval "$WORKERS"',
    "scancel": "exit 1",
    "scontrol": 'echo "$@" >scontrol.log',
}
WALL_TIME = "kill -USR1 $PPID; exec sleep 99"
JOIN = ["--scheduler-file", "keys/scheduler.json"]


@pytest.fixture
def run(tmp_path):
    """Run a script whose command then does `then`. Gives its status, messages and arguments."""
    (tmp_path / "bin").mkdir()
    for name, body in PROGRAMS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    for nodes in (5, 6):
        with zipfile.ZipFile(tmp_path / f"{nodes} nodes", "w") as archive:
            archive.writestr("header.json", json.dumps({"nodes": nodes}))

    def script(name, line, then="", workers="exec sleep 99"):
        path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
        variables = {"PATH": path, "SLURM_JOB_ID": "7", "THEN": then, "WORKERS": workers}
        done = subprocess.run(
            ["bash", ROOT / "cluster_configs" / name, *shlex.split(line)],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert not (tmp_path / "keys").exists()
        return done.returncode, done.stderr, (tmp_path / "arguments").read_text().splitlines()

    return script


@pytest.mark.parametrize(
    ("script", "line", "before"),
    [
        ("slurm.sbatch", "'$(my) data'", ["search", *JOIN, "--checkpoint", "parsubset-7.ckpt"]),
        ("slurm.sbatch", "data --stepwise both", ["search", *JOIN]),
        ("slurm.sbatch", "search --cross-validate=3 data", ["search", *JOIN]),
        ("slurm.sbatch", "compare data", ["compare", *JOIN]),
        ("slurm.sbatch", "path data", ["path"]),
        ("mpi.sh", "--target y '$(my) data'", ["search", *JOIN]),
        ("mpi.sh", "path data --cross-validate 3", ["path", *JOIN]),
        ("mpi.sh", "show result", ["show"]),
    ],
)
def test_a_command_gets_only_the_options_that_it_takes(run, script, line, before):
    own = [word for word in shlex.split(line) if word != before[0]]
    assert run(script, line, then="exit 3")[::2] == (3, [*before, *own])


@pytest.mark.parametrize("script", ["slurm.sbatch", "mpi.sh"])
@pytest.mark.parametrize("name", main.commands)
def test_a_script_knows_which_subcommands_use_workers(run, script, name):
    options = {option.name for option in main.commands[name].params}
    first, *others = run(script, f"{name} data --cross-validate 3")[2]
    assert (first, JOIN[0] in others) == (name, "scheduler_file" in options)
    assert name not in others and "--help" not in others


@pytest.mark.parametrize(
    ("line", "then", "message"),
    [
        ("data", "cp '5 nodes' parsubset-7.ckpt", "requeueing"),
        ("data --checkpoint '5 nodes'", "cp '6 nodes' '5 nodes'", "requeueing"),
        ("data '--checkpoint=5 nodes'", "true", "saved no progress"),
        ("data --cross-validate 3", "true", "keeps no checkpoint"),
    ],
)
def test_only_a_run_that_made_progress_is_requeued(run, tmp_path, line, then, message):
    status, messages, _ = run("slurm.sbatch", line, then=f"{then}; {WALL_TIME}")
    assert status and message in messages
    assert (tmp_path / "scontrol.log").exists() == (message == "requeueing")


def test_a_run_whose_workers_have_all_ended_is_stopped(run):
    after_the_start = "until [ -e arguments ]; do sleep 0.05; done"
    status, messages, _ = run("slurm.sbatch", "data", "exec sleep 999", after_the_start)
    assert status == 1 and "every worker has ended" in messages

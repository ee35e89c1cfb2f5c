"""Strong scaling, measured: one search on more and more threads, or worker processes.

    python benchmarks/scaling.py [PROBLEM ...] [--workers 1 2 4] [--plot FILE]

`threads` are local, `processes` are workers of one thread, and `one task` is one worker with all
the threads, against a worker with one. Processes are started, and have loaded the kernel, before
the clock starts.
"""

import argparse
import tempfile
from contextlib import contextmanager
from pathlib import Path

from dask.system import CPU_COUNT
from measure import timed
from problems import load

import parsubset

PROBLEMS = ["factor_500x145_7", "logit_1000x72_1"]


def options_for(name):
    return {"family": "binomial", "criterion": "aic"} if name.startswith("logit") else {}


def search(name, **options):
    table = load(name)
    return timed(table[:, :-1], table[:, -1], **options_for(name), **options)


def load_kernels():
    for name in ("half_100x10_0", "logit_100x10_0"):
        search(name, depth=1, n_jobs=1)


@contextmanager
def processes(count, threads=1):
    """A client of so many local workers, ready to sweep."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "local.yaml")
        config.write_text(f"kind: local\nworkers: {count}\nthreads: {threads}\n")
        with parsubset.cluster(config) as client:
            client.wait_for_workers(count)
            for name in ("half_500x90_0", "logit_1000x50_0"):
                search(name, client=client)
            yield client


def plot_efficiency(curves, title, label, path):
    """One line for each name in {name: {workers: efficiency}}."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(list(curve), [100 * share for share in curve.values()], "o-", label=name)
    counts = sorted({count for curve in curves.values() for count in curve})
    axes.set_xscale("log", base=2)
    axes.set_xticks(counts, [f"{count:,}" for count in counts])
    axes.set(title=title, xlabel=label, ylabel="Efficiency against one core (%)", ylim=(0, 110))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=120)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    doubling = [2**power for power in range(CPU_COUNT.bit_length())]
    parser.add_argument("--workers", nargs="+", type=int, default=doubling)
    parser.add_argument("--plot", help="a picture file to write")
    arguments = parser.parse_args()
    load_kernels()
    print("problem             kind         cores  seconds  speed-up        nodes   tasks")
    curves, counts = {}, sorted({1, *arguments.workers})
    for name in arguments.problems:
        models = set()
        for kind in ("threads", "processes", "one task"):
            for count in counts:
                if kind == "threads":
                    result, seconds = search(name, n_jobs=count)
                elif kind == "one task" and count == 1:
                    continue  # that is the one process
                else:
                    shape = (count, 1) if kind == "processes" else (1, count)
                    with processes(*shape) as client:
                        result, seconds = search(name, client=client)
                models.add(tuple(result.table["predictors"]))
                assert len(models) == 1
                if count == 1:
                    alone = seconds
                curves.setdefault(f"{name}, {kind}", {})[count] = alone / seconds / count
                print(
                    f"{name:19} {kind:10} {count:7} {seconds:8.1f} {alone / seconds:9.2f} "
                    f"{result.stats.nodes:12,} {result.stats.tasks:7}",
                    flush=True,
                )
    if arguments.plot:
        plot_efficiency(curves, "Measured scaling", "Cores", arguments.plot)


if __name__ == "__main__":
    main()

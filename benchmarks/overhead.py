"""What a task costs the client and the scheduler, and their memory over very many tasks.

    python benchmarks/overhead.py [--tasks 100000]

Both are in this process. Two real workers stand in for many slots, and each sweep visits a few
nodes of a search that never ends. Merges are tasks too, but are not counted here. Memory should
level off once Dask's logs, which have fixed lengths, are full.
"""

import argparse
import time

import psutil
from measure import solver_for
from scaling import processes

from parsubset.parallel.cluster.remote import Remote
from parsubset.parallel.planner import Planner, TaskSizing
from parsubset.parallel.run import begin, drive
from parsubset.parallel.stop import Stop

SLOTS, NODES, REPORTS = 128, 2, 10


class Crowded(Remote):
    def sizing(self):
        super().sizing()
        return TaskSizing.of_cluster(SLOTS)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tasks", type=int, default=100_000)
    step = parser.parse_args().tasks // REPORTS
    planner = Planner(solver_for("noise_30x40_1", max_size=20), depth=1, node_budget=NODES)
    begin(planner, 0.0, Stop())
    marks = [(planner.tasks, time.process_time())]

    def report():
        tasks, cpu = marks[-1]
        if planner.tasks >= len(marks) * step:
            marks.append((planner.tasks, time.process_time()))
            cost = (marks[-1][1] - cpu) / (planner.tasks - tasks)
            memory = psutil.Process().memory_info().rss / 1e6
            subtrees = planner.open_subtrees().number
            print(
                f"{planner.tasks:9,} {memory:10.1f} {subtrees:14,} {1000 * cost:16.2f}", flush=True
            )
        if len(marks) > REPORTS:
            raise SystemExit

    print("   sweeps  memory MB  open subtrees  CPU ms per sweep")
    with processes(2) as client:
        drive(planner, Crowded(client), Stop(), [report])


if __name__ == "__main__":
    main()

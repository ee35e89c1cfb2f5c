"""Simulated strong scaling: the real planner and kernel, on workers with a virtual clock.

    python benchmarks/simulate.py [PROBLEM ...] [--workers 256 1024] [--plot FILE]

Every node is really visited, from the limits that its task was given, so stale limits and extra
cuts cost what they would. Time is dilated: a node is made to last so long that the search by one
worker takes `--seconds` for each simulated worker. One head node does everything else, one thing
at a time: it schedules each task at `--task-cost`, and seeds and plans at the measured CPU time.
A small problem gives tasks of very few nodes, which overstates the extra nodes of a real search.
"""

import argparse
import heapq
import itertools
import time

from measure import solver_for
from scaling import plot_efficiency

from parsubset.parallel.graph import SWEEP, batch_graph
from parsubset.parallel.planner import Batch, Planner, TaskSizing
from parsubset.parallel.run import begin, drive
from parsubset.parallel.shared import Shared
from parsubset.parallel.stop import Stop
from parsubset.parallel.threads import Threads
from parsubset.search.solver import Budget

PROBLEMS = ["half_500x130_1", "factor_500x165_1"]


class VirtualCluster:
    """`Workers` that run each task at once, and report it when its virtual time has passed.

    A batch holds its slots until its last merge is back, so no task ever waits for a worker.
    """

    def __init__(self, count, node_seconds, task_cost, latency):
        self.count, self.node_seconds = count, node_seconds
        self.task_cost, self.latency = task_cost, latency
        self.now = 0.0  # on the head node
        self.events, self.serial = [], itertools.count()
        self.cpu = time.thread_time()

    def sizing(self):
        return TaskSizing.of_cluster(self.count)

    def share(self, value):
        return Shared(value)

    def submit(self, batch):
        self.charge_planning()
        nodes = max(1, round(batch.settings.budget.seconds / self.node_seconds))
        dilated = Batch(batch.settings._replace(budget=Budget(nodes=nodes)), batch.chunks)
        graph, last = batch_graph(dilated)
        values = {}
        for key, task in graph.items():
            values[key] = task(values)
        outcome = values[last]._replace(seconds=values[last].nodes * self.node_seconds)
        # The last to end of all the sweeps sets off the merges, one layer after another.
        ends = []
        for key in graph:
            if key[0] == SWEEP:
                self.now += self.task_cost
                ends.append(self.now + self.latency + values[key].nodes * self.node_seconds)
        self.schedule(max(ends), len(graph) - len(ends), batch, outcome)
        self.cpu = time.thread_time()

    def collect(self, seconds):
        self.charge_planning()
        while True:
            when, _, merges, batch, outcome = heapq.heappop(self.events)
            self.now = max(self.now, when)
            if not merges:
                return [(batch, outcome)]
            self.now += merges * self.task_cost
            self.schedule(self.now + min(merges, 2) * self.latency, 0, batch, outcome)

    def close(self):
        self.charge_planning()

    def schedule(self, when, *event):
        heapq.heappush(self.events, (when + self.latency, next(self.serial), *event))

    def charge_planning(self):
        before, self.cpu = self.cpu, time.thread_time()
        self.now += self.cpu - before


def run(solver, workers):
    planner = Planner(solver)
    begin(planner, 0.0, Stop())
    early_nodes = planner.nodes
    drive(planner, workers, Stop())
    return planner, planner.nodes - early_nodes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    parser.add_argument("--workers", nargs="+", type=int, default=[256, 1024])
    parser.add_argument("--seconds", type=float, default=60, help="of work for each worker")
    parser.add_argument("--task-cost", type=float, default=0.003, help="see overhead.py")
    parser.add_argument("--latency", type=float, default=0.005, help="of one message")
    parser.add_argument("--plot", help="a picture file to write")
    arguments = parser.parse_args()
    print("SIMULATED\nproblem             workers  seconds  efficiency  extra nodes    tasks")
    curves = {}
    for name in arguments.problems:
        solver = solver_for(name)
        alone, nodes = run(solver, Threads(1))
        print(f"{name:19} {1:7} {nodes:,} nodes", flush=True)
        for count in arguments.workers:
            node_seconds = arguments.seconds * count / nodes
            cluster = VirtualCluster(count, node_seconds, arguments.task_cost, arguments.latency)
            planner, visited = run(solver, cluster)
            assert (planner.ranked().models == alone.ranked().models).all()
            efficiency = arguments.seconds / cluster.now
            curves.setdefault(name, {})[count] = efficiency
            print(
                f"{name:19} {count:7} {cluster.now:8.1f} {efficiency:11.0%} "
                f"{visited / nodes - 1:12.1%} {planner.tasks:8}",
                flush=True,
            )
    if arguments.plot:
        title = f"Simulated scaling, {arguments.seconds:g} s of work for each worker"
        plot_efficiency(curves, title, "Simulated workers", arguments.plot)


if __name__ == "__main__":
    main()

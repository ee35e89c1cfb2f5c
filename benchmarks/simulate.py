"""Simulated strong scaling: the real planners and kernel, on workers with a virtual clock.

    python benchmarks/simulate.py [PROBLEM ...] [--cores 256 1024] [--threads 32] [--plot FILE]

Every node is really visited, from the limits that its task was given, so stale limits and extra
cuts cost what they would. Time is dilated: a node is made to last so long that the search by one
thread takes `--seconds` for each simulated core. A small problem then has sweeps of very few
nodes, which overstates the losses of a real search.

One head node does one thing at a time. It seeds, plans and pickles at the measured CPU time,
schedules each task at `--task-cost`, and moves every byte at `--bandwidth`. All of a worker's
Python likewise runs one piece at a time, at its measured CPU time, and its threads idle between two
tasks. What they would lose to each other in memory traffic, or in waiting for the interpreter's
lock between two steps of the kernel, is left out.

`busy` is the share of the cores' time that went into nodes. `efficiency` omits any extra nodes.
"""

import argparse
import heapq
import itertools
import pickle
import time
from copy import copy
from functools import partial
from unittest.mock import patch

from measure import solver_for
from problems import load
from scaling import options_for, plot_efficiency

from parsubset import average_models
from parsubset.api.passes import Passes
from parsubset.parallel.crew import work_together
from parsubset.parallel.planner import Planner, TaskSizing
from parsubset.parallel.run import begin, drive
from parsubset.parallel.shared import Shared
from parsubset.parallel.stop import Stop
from parsubset.parallel.tasks import merge, work
from parsubset.parallel.threads import Threads
from parsubset.search.solver import Budget
from parsubset.search.workspace import Workspace

PROBLEMS = ["half_500x130_1", "logit_200x62_1", "average:factor_100x38_1"]


class Machine:
    """Does one thing at a time. Work runs at once, and is reported when its time has passed."""

    def __init__(self, costs):
        self.costs, self.now = costs, 0.0
        self.events, self.serial = [], itertools.count()
        self.cpu = time.thread_time()

    def clock(self):
        """The virtual time, to which this machine's own computing is added as measured."""
        before, self.cpu = self.cpu, time.thread_time()
        self.now += self.cpu - before
        return self.now

    def sweep(self, settings, chunk):
        nodes = max(1, round(settings.budget.seconds / self.costs.node_seconds))
        run = Workspace.run

        def uncharged(*arguments):
            self.clock()
            finished = run(*arguments)
            self.cpu = time.thread_time()
            return finished

        Workspace.run = uncharged  # the kernel's time is the dilated nodes'
        outcome = work(settings._replace(budget=Budget(nodes=nodes)), chunk)
        Workspace.run = run
        return outcome._replace(seconds=outcome.nodes * self.costs.node_seconds)

    def report(self, when, *event):
        heapq.heappush(self.events, (when, next(self.serial), *event))
        self.cpu = time.thread_time()  # what ran meanwhile was another's work

    def next_event(self):
        when, _, *event = heapq.heappop(self.events)
        self.now = max(self.clock(), when)
        return event


class VirtualThreads(Machine):
    def sizing(self):
        return TaskSizing.of_threads(self.costs.threads)

    def submit(self, batch):
        outcome = self.sweep(batch.settings, *batch.chunks)
        self.report(self.clock() + outcome.seconds, batch, outcome)

    def collect(self, seconds):
        return [self.next_event()]


class VirtualCluster(Machine):
    """A batch holds its slots until its outcome is back, so no task ever waits for a worker."""

    def __init__(self, costs, cores):
        super().__init__(costs)
        self.cores, self.nodes, self.sent = cores, 0, 0

    def sizing(self):
        return TaskSizing.of_cluster(self.cores // self.costs.threads, self.costs.threads)

    def share(self, value):
        """Each worker gets a copy."""
        self.now += self.sizing().slots * len(pickle.dumps(value)) / self.costs.bandwidth
        return Shared(value)

    def submit(self, batch):
        starts = []
        for chunk in batch.chunks:
            self.move((batch.settings.incumbents, chunk))
            self.now += self.costs.task_cost
            starts.append(self.now + self.costs.latency)
        outcomes, lengths = zip(*map(partial(self.run, batch), batch.chunks), strict=True)
        self.nodes += sum(outcome.nodes for outcome in outcomes)
        end = max(map(sum, zip(starts, lengths, strict=True)))
        self.report(end + self.costs.latency, len(outcomes) > 1, batch, merge(*outcomes))

    def run(self, batch, chunk):
        """A task's outcome, and its seconds."""
        threads = VirtualThreads(self.costs)
        if not batch.whole_worker:
            outcome = threads.sweep(batch.settings, chunk)
            return outcome, outcome.seconds + threads.clock()
        outcome = work_together(threads, batch.settings, chunk, threads.clock)
        pickle.loads(pickle.dumps(outcome))
        return outcome, threads.clock()

    def collect(self, seconds):
        while True:
            needs_merge, batch, outcome = self.next_event()
            if not needs_merge:
                self.move(outcome)
                return [(batch, outcome)]
            self.now += self.costs.task_cost
            self.report(self.now + 2 * self.costs.latency, False, batch, outcome)

    def move(self, value):
        size = len(pickle.dumps(value))
        self.sent += size
        self.now = self.clock() + size / self.costs.bandwidth


def starter(name):
    """A function that makes the problem's planner. Of an average, it is that of the last pass."""
    if not name.startswith("average:"):
        return partial(Planner, solver_for(name, **options_for(name)))
    table, planners, open_pass = load(name.split(":")[1]), [], Passes._open

    def recorded(passes, *arguments):
        open_pass(passes, *arguments)
        planners.append(copy(passes._planner))

    def start():
        last = planners[-1]
        planner = Planner(last.solver)
        planner.incumbents, planner.waiting, planner.sums = last.incumbents, last.waiting, last.sums
        return planner

    with patch.object(Passes, "_open", recorded):
        average_models(table[:, :-1], table[:, -1], tolerance=0.001, n_jobs=1, progress=False)
    return start


def search(planner, workers):
    stop = Stop(clock=getattr(workers, "clock", time.thread_time))
    begin(planner, 0.0, stop)
    early_nodes = planner.nodes
    drive(planner, workers, stop)
    return planner, planner.nodes - early_nodes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    parser.add_argument("--cores", nargs="+", type=int, default=[256, 1024])
    parser.add_argument("--threads", type=int, default=32, help="of each worker")
    parser.add_argument("--seconds", type=float, default=60, help="of work for each core")
    parser.add_argument("--task-cost", type=float, default=0.003, help="see overhead.py")
    parser.add_argument("--latency", type=float, default=0.005, help="each way")
    parser.add_argument("--bandwidth", type=float, default=3e8, help="bytes a second")
    parser.add_argument("--plot", help="a picture file to write")
    costs = parser.parse_args()
    print("SIMULATED")
    print("problem               cores  seconds  efficiency  busy  extra nodes  tasks     MB")
    curves = {}
    for name in costs.problems:
        start = starter(name)
        alone, nodes = search(start(), Threads(1))
        print(f"{name:19} {1:7} {nodes:,} nodes", flush=True)
        for cores in costs.cores:
            costs.node_seconds = costs.seconds * cores / nodes
            cluster = VirtualCluster(costs, cores)
            planner, visited = search(start(), cluster)
            seconds = cluster.clock()
            assert (planner.ranked().models == alone.ranked().models).all()
            # The head's own nodes are not dilated, so they earn nothing.
            # Nor do nodes that are saved, since a sweep's first nodes cost more than others.
            useful = min(nodes - (visited - cluster.nodes), cluster.nodes)
            efficiency, busy = (
                count / nodes * costs.seconds / seconds for count in (useful, cluster.nodes)
            )
            curves.setdefault(name, {})[cores] = efficiency
            print(
                f"{name:19} {cores:7} {seconds:8.1f} {efficiency:11.1%} {busy:5.1%} "
                f"{visited / nodes - 1:12.1%} {planner.tasks:6} {cluster.sent / 1e6:6.0f}",
                flush=True,
            )
    if costs.plot:
        title = f"Simulated scaling, {costs.seconds:g} s of work for each core"
        plot_efficiency(curves, title, f"Simulated cores, {costs.threads} a worker", costs.plot)


if __name__ == "__main__":
    main()

"""The one loop over folds, bootstrap samples and sample splits."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from parsubset.errors import InputError, Interrupted
from parsubset.options.subsets import Where
from parsubset.parallel.progress import Display, Status, advice
from parsubset.parallel.workers import map_tasks

Sample = TypeVar("Sample")
Value = TypeVar("Value")

MOST_TASKS = 256  # a small fit costs less than its task, so further samples share tasks
WAYS = ("a max_size", "a time_limit for each search")
IN_THIS_THREAD = Where(n_jobs=1, progress=False)


class Outcomes(NamedTuple, Generic[Value]):
    """By the samples' places."""

    values: dict[int, Value]
    faults: dict[int, InputError]  # of the samples whose rows admit no fit
    interrupted: bool


def over_samples(
    task: Callable[[Sample], Value], samples: Sequence[Sample], noun: str, where: Where
) -> Outcomes[Value]:
    """Run a task on each sample. An interrupt keeps those that are done."""
    step = math.ceil(len(samples) / MOST_TASKS)
    batches = [samples[first : first + step] for first in range(0, len(samples), step)]
    display = Display(where.progress, advice([*WAYS, f"fewer {noun}"], where))

    def show(batches_done: int) -> None:
        if display.due:
            count = min(batches_done * step, len(samples))
            display.show(Status(count, len(samples), f"{noun} done"))

    each, interrupted = partial(_each, task), False
    try:
        done = map_tasks(
            each, batches, name=noun, client=where.client, n_jobs=where.n_jobs, on_wait=show
        )
    except Interrupted as stop:
        done, interrupted = stop.result, True
    finally:
        display.close()

    outcomes = Outcomes[Value]({}, {}, interrupted)
    for number, batch in enumerate(done):
        for place, value in enumerate(batch or [], number * step):
            if isinstance(value, InputError):
                outcomes.faults[place] = value
            else:
                outcomes.values[place] = value
    return outcomes


def _each(task: Callable[[Any], Any], samples: Sequence[Any]) -> list[Any]:
    values = []
    for sample in samples:
        try:
            values.append(task(sample))
        except InputError as fault:
            values.append(fault.with_traceback(None))
    return values

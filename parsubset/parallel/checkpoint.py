"""A search's whole state in a file: its best subsets and its open subtrees.

Nothing in it depends on the kernel's layout or on the machine. Subsets are refitted on resuming,
and the data is recognised up to rounding, since R differs in its last bits between machines.
"""

import hashlib
import io
import json
import logging
import os
import time
from dataclasses import replace
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from parsubset.arrays import Bools, Floats
from parsubset.data.design import Design
from parsubset.errors import InputError
from parsubset.io.atomic import write_atomically
from parsubset.options import SearchOptions
from parsubset.parallel.planner import Planner
from parsubset.search import incumbents as heap
from parsubset.search.subtrees import FREE, IN, OUT, Subtrees
from parsubset.solvers.least_squares.problem import Problem
from parsubset.solvers.least_squares.sweep import Budget, sweep

FORMAT, VERSION = "parsubset checkpoint", 1
# The interval starts short, so that a young search has something to resume from, and doubles.
FIRST_INTERVAL, LONGEST_INTERVAL = 1.0, 60.0
# On a slow disk the interval grows, until writing takes this share of the time.
WRITING_SHARE = 0.05
# Data is recognised by its correlations times this many vectors, which take less room than R.
PROBES = 4
REFITS_AT_ONCE = 4096
_ARRAYS = ("means", "scales", "probes", "sketch", "members", "status", "bounds")


class Checkpoint:
    """Call it often. It writes the planner's state when that is due."""

    def __init__(self, design: Design, options: SearchOptions, planner: Planner) -> None:
        if not isinstance(options.checkpoint, str | os.PathLike):
            raise InputError(f"checkpoint is {options.checkpoint!r}; give the path of a file")
        self._path, self._planner = os.fspath(options.checkpoint), planner
        self._reduction, self._names = design.reduction, design.encoding.names
        self._search = _describe(design, options)
        self._probes = np.random.default_rng(0).uniform(-1, 1, (planner.problem.k + 1, PROBES))
        self._started, self._interval = time.perf_counter(), FIRST_INTERVAL
        self._due = self._started + FIRST_INTERVAL
        self.earlier_seconds = 0.0

    def open(self) -> None:
        """Resume from the file if there is one, and show that it can be written."""
        if os.path.exists(self._path):
            header, arrays = self._read()
            if difference := self._difference(header["search"], arrays):
                raise self._refusal(f"was made for another search: {difference}")
            planner = self._planner
            planner.heaps = _refit(planner.problem, arrays["members"])
            planner.waiting = Subtrees(arrays["status"], arrays["bounds"])
            planner.nodes, planner.tasks = header["nodes"], header["tasks"]
            self.earlier_seconds = header["seconds"]
        write_atomically(self._path, self._content())

    def __call__(self) -> None:
        if (start := time.perf_counter()) >= self._due:
            self.save()
            self._interval = min(2 * self._interval, LONGEST_INTERVAL)
            self._due = start + max(self._interval, (time.perf_counter() - start) / WRITING_SHARE)

    def save(self) -> None:
        """Write the file. A disk that fills up must not cost the search or its result."""
        try:
            write_atomically(self._path, self._content())
        except InputError as error:
            logging.getLogger("parsubset").warning("The checkpoint is out of date: %s", error)

    def _content(self) -> bytes:
        planner, file = self._planner, io.BytesIO()
        header = {
            "format": FORMAT,
            "version": VERSION,
            "search": self._search,
            "nodes": planner.nodes,
            "tasks": planner.tasks,
            "seconds": self.earlier_seconds + time.perf_counter() - self._started,
        }
        subtrees = planner.open_subtrees()
        entries = planner.heaps[planner.heaps[:, :, heap.SCORE] < np.inf]
        np.savez(
            file,
            means=self._reduction.means,
            scales=self._reduction.scales,
            probes=self._probes,
            sketch=self._sketch(self._probes),
            members=heap.members_of(entries, planner.problem.k),
            status=subtrees.status,
            bounds=subtrees.bounds,
        )
        with ZipFile(file, "a") as archive:
            archive.writestr("header.json", json.dumps(header))
        return file.getvalue()

    def _read(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        if not os.path.isfile(self._path):
            raise self._refusal("is not a file")
        try:
            with ZipFile(self._path) as archive:
                header = json.loads(archive.read("header.json"))
                if header["format"] != FORMAT:
                    raise ValueError
                if header["version"] != VERSION:
                    raise self._refusal(f"has format {header['version']} of a later parsubset")
                parts = {name: io.BytesIO(archive.read(f"{name}.npy")) for name in _ARRAYS}
            arrays = {name: np.load(part, allow_pickle=False) for name, part in parts.items()}
            _validate(header, arrays)
        except InputError:
            raise
        except PermissionError as error:
            raise self._refusal(f"cannot be read: {error.strerror}") from error
        except (BadZipFile, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError) as e:
            raise self._refusal("is damaged, or is not a parsubset checkpoint") from e
        return header, arrays

    def _difference(self, search: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
        """What the stored search does not share with this one, in words."""
        for name, here in self._search.items():
            if (there := search.get(name)) != here:
                shown = name not in ("predictors", "include", "groups, hierarchy or exclusive")
                return f"it has {name} {there}, not {here}" if shown else f"it has other {name}"
        reduction = self._reduction
        spread = reduction.scales / np.sqrt(reduction.total_weight)
        slack = reduction.tolerance
        differs = abs(arrays["means"] - reduction.means) > slack * (abs(reduction.means) + spread)
        differs |= abs(arrays["scales"] - reduction.scales) > slack * reduction.scales
        if differs.any():
            columns = [*(f"column {name!r}" for name in self._names), "the response"]
            return f"its data or weights differ, first in {columns[differs.argmax()]}"
        if (abs(arrays["sketch"] - self._sketch(arrays["probes"])) > slack.max()).any():
            return "its data or weights differ"
        return ""

    def _sketch(self, probes: Floats) -> Floats:
        return self._reduction.r.T @ (self._reduction.r @ probes)

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"the checkpoint '{self._path}' {reason}. It is left untouched; "
            "give another path to start afresh"
        )


def _describe(design: Design, options: SearchOptions) -> dict[str, Any]:
    """All that defines a search apart from the data's values, under the names that users know."""
    constraints, k = design.constraints, len(design.encoding.names)
    links = np.packbits([constraints.needs, constraints.conflicts]).tobytes()
    return {
        "predictors": list(design.encoding.names),
        "rows": int(design.reduction.n),
        "intercept": bool(design.reduction.intercept),
        "include": np.flatnonzero(constraints.forced).tolist(),
        "groups, hierarchy or exclusive": hashlib.sha256(links).hexdigest(),
        "top": int(options.top),
        "min_size": int(options.min_size),
        "max_size": k if options.max_size is None else min(k, int(options.max_size)),
        "criterion": options.criterion,
        "gap": float(options.gap),
    }


def _validate(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """The kernel checks no index, so it gets only arrays of the right type, shape and range."""
    k, status, bounds = len(header["search"]["predictors"]), arrays["status"], arrays["bounds"]
    layouts = {
        "means": (float, (k + 1,)),
        "scales": (float, (k + 1,)),
        "probes": (float, (k + 1, PROBES)),
        "sketch": (float, (k + 1, PROBES)),
        "members": (bool, (len(arrays["members"]), k)),
        "status": (np.int8, (len(status), k)),
        "bounds": (float, (len(status), k + 1)),
    }
    if not (
        all((arrays[name].dtype, arrays[name].shape) == layouts[name] for name in _ARRAYS)
        and all(header[count] >= 0 for count in ("nodes", "tasks", "seconds"))
        and np.isin(status, (OUT, FREE, IN)).all()
        and (bounds >= 0).all()
    ):
        raise ValueError


def _refit(problem: Problem, members: Bools) -> Floats:
    """Heaps of these subsets, by sweeping each as a subtree that holds nothing else."""
    heaps, exact = heap.empty(problem), replace(problem, gap=0.0)
    for first in range(0, len(members), REFITS_AT_ONCE):
        some = members[first : first + REFITS_AT_ONCE][::-1]
        status = np.where(some, IN, OUT).astype(np.int8)
        bounds = np.tile(np.where(problem.sizes, 0.0, np.inf), (len(some), 1))
        heaps = sweep(exact, heaps, Subtrees(status, bounds), Budget()).heaps
    return heaps

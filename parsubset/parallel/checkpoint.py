"""A search's whole state in a file: its incumbents and its open subtrees.

Nothing in it depends on a solver's layout or on the machine.
"""

import errno
import io
import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Protocol
from zipfile import BadZipFile, ZipFile

import locket
import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.errors import InputError
from parsubset.io.atomic import write_atomically
from parsubset.parallel.planner import Planner
from parsubset.search import incumbents as heaps
from parsubset.search.solver import Solver
from parsubset.search.subtrees import DETERMINED, IN, Subtrees

FORMAT, VERSION = "parsubset checkpoint", 3
# The interval starts short, so that a young search has something to resume from, and doubles.
FIRST_INTERVAL, LONGEST_INTERVAL = 1.0, 60.0
# On a slow disk the interval grows, until writing takes this share of the time.
WRITING_SHARE = 0.05
# Some cluster file systems are mounted without locks.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_DAMAGE = (
    BadZipFile,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    AttributeError,
)

Arrays = dict[str, np.ndarray]


class State(NamedTuple):
    """What a file holds of a search."""

    models: Ints
    subtrees: Subtrees | None  # None if the tree must be searched again
    objectives: Floats | None = None  # None if every model must be refitted
    unresolved: Floats | float = np.inf
    sums: Floats | float = 0.0

    @classmethod
    def of(cls, arrays: Arrays) -> "State":
        subtrees = Subtrees(arrays["status"], arrays["bounds"], arrays.get("cells"))
        return cls(arrays["models"], subtrees, *(arrays[name] for name in cls._fields[2:]))

    def incumbents(self, solver: Solver) -> Floats:
        if self.objectives is None:
            return solver.incumbents_of(self.models)
        return solver.refitted(heaps.of(solver.goal, self.models, self.objectives))


class Identity(Protocol):
    """Says which search a checkpoint is for."""

    def describe(self) -> tuple[dict[str, Any], Arrays]:
        """What to store: the options, and arrays that stand for the data."""

    def read(self, options: dict[str, Any], arrays: Arrays, version: int) -> tuple[str, State]:
        """What a stored search does not share with this one, in words, and its state."""


class Checkpoint:
    """Call it often. It writes the planner's state when that is due."""

    def __init__(self, path: str | os.PathLike[str], planner: Planner, identity: Identity) -> None:
        self._path = os.fspath(path)
        self._planner = planner
        self._identity = identity
        self._options, self._data = identity.describe()
        self._started, self._interval = time.perf_counter(), FIRST_INTERVAL
        self._due = self._started + FIRST_INTERVAL
        self.earlier_seconds = 0.0
        self._was_finished = False

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Resume from the file, and be its one writer. A finished file is only read."""
        stored = self._read()[1].subtrees if os.path.exists(self._path) else None
        self._was_finished = stored is not None and not stored.number
        with ExitStack() as stack:
            if not self._was_finished:
                self._lock(stack)
            self._resume()  # this reads again, since the last writer may have only just ended
            if not self._was_finished:
                write_atomically(self._path, self._content())
            yield

    def _lock(self, stack: ExitStack) -> None:
        """The system frees the lock when its process dies. Removing its file would be a race."""
        folder, name = os.path.split(os.path.realpath(self._path))
        try:
            stack.enter_context(locket.lock_file(os.path.join(folder, f".{name}.lock"), timeout=0))
        except locket.LockError:
            raise self._refusal("is in use by a search that is still running") from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise InputError(f"cannot write '{self._path}': {error.strerror}") from error
            logging.getLogger("parsubset").warning(
                "The disk of '%s' has no locks, so give no other search this file.", self._path
            )

    def _resume(self) -> None:
        if os.path.exists(self._path):
            header, state = self._read()
            planner = self._planner
            planner.incumbents = heaps.merge(planner.incumbents, state.incumbents(planner.solver))
            planner.waiting = state.subtrees or planner.waiting
            planner.unresolved = np.minimum(planner.unresolved, state.unresolved)
            planner.sums = state.sums
            planner.nodes, planner.tasks = header["nodes"], header["tasks"]
            self.earlier_seconds = header["seconds"]

    def __call__(self) -> None:
        if (start := time.perf_counter()) >= self._due:
            self.save()
            self._interval = min(2 * self._interval, LONGEST_INTERVAL)
            self._due = start + max(self._interval, (time.perf_counter() - start) / WRITING_SHARE)

    def save(self) -> None:
        """Write the file. A disk that fills up must not cost the search or its result."""
        if self._was_finished:
            return
        try:
            write_atomically(self._path, self._content())
        except (InputError, OSError) as error:
            logging.getLogger("parsubset").warning("The checkpoint is out of date: %s", error)

    def _content(self) -> bytes:
        planner, file = self._planner, io.BytesIO()
        header = {
            "format": FORMAT,
            "version": VERSION,
            "search": self._options,
            "nodes": planner.nodes,
            "tasks": planner.tasks,
            "seconds": self.earlier_seconds + time.perf_counter() - self._started,
        }
        models = heaps.models_in(planner.solver.goal, planner.incumbents).astype(np.int32)
        arrays: dict[str, Any] = planner.open_subtrees()._asdict() | self._data
        arrays = {name: array for name, array in arrays.items() if array is not None}
        arrays |= {"unresolved": planner.unresolved, "sums": planner.sums}
        np.savez(file, models=models, objectives=heaps.objectives_in(planner.incumbents), **arrays)
        with ZipFile(file, "a") as archive:
            archive.writestr("header.json", json.dumps(header))
        return file.getvalue()

    def _read(self) -> tuple[dict[str, Any], State]:
        if not os.path.isfile(self._path):
            raise self._refusal("is not a file")
        try:
            header, arrays = self._unpack()
            difference, state = self._identity.read(header["search"], arrays, header["version"])
            if difference:
                raise self._refusal(f"was made for another search: {difference}")
            if not (
                self._is_valid(state) and min(header[n] for n in ("nodes", "tasks", "seconds")) >= 0
            ):
                raise ValueError
        except InputError:
            raise
        except PermissionError as error:
            raise self._refusal(f"cannot be read: {error.strerror}") from error
        except _DAMAGE as error:
            raise self._refusal("is damaged, or is not a parsubset checkpoint") from error
        return header, state

    def _unpack(self) -> tuple[dict[str, Any], Arrays]:
        with ZipFile(self._path) as archive:
            header = json.loads(archive.read("header.json"))
            if header["format"] != FORMAT:
                raise ValueError
            if header["version"] not in range(1, VERSION + 1):
                raise self._refusal(f"has format {header['version']} of a later parsubset")
            # Reading a member whole checks its CRC.
            return header, {
                name.removesuffix(".npy"): np.load(
                    io.BytesIO(archive.read(name)), allow_pickle=False
                )
                for name in archive.namelist()
                if name != "header.json"
            }

    def _is_valid(self, state: State) -> bool:
        """Compiled code checks no index, so arrays must have the right type, shape and range."""
        goal, models = self._planner.solver.goal, state.models
        status, bounds, cells = state.subtrees or self._planner.waiting
        objectives = np.zeros(len(models)) if state.objectives is None else state.objectives
        return bool(
            (models.dtype.kind, models.ndim) == ("i", 2)
            and models.shape[1] <= goal.k
            and ((models >= heaps.ABSENT) & (models < goal.k)).all()
            and (objectives.dtype, objectives.shape) == (float, (len(models),))
            and np.isfinite(objectives).all()
            and (status.dtype, status.shape) == (np.int8, (len(status), goal.k))
            and (bounds.dtype, bounds.shape) == (float, (len(status), len(goal.sizes)))
            and ((status >= DETERMINED) & (status <= IN)).all()
            and (bounds >= 0).all()
            and (cells is None) == (self._planner.waiting.cells is None)
            and (cells is None or (cells.shape == (len(status), 2) and (cells > 0).all()))
            and np.shape(state.unresolved) in ((), goal.sizes.shape)
            and np.shape(state.sums) == np.shape(self._planner.sums)
        )

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"the checkpoint '{self._path}' {reason}. It is left untouched; "
            "give another path to start afresh"
        )

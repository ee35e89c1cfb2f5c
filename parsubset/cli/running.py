"""What the fitting commands share: run a method on a file, and deliver what it found."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

from parsubset.cli.output import (
    INTERRUPTED,
    STOPPED,
    as_csv,
    check_outputs,
    notice,
    print_found,
    save_plot,
)
from parsubset.cli.reading import given, mention_identifiers, read_problem, workers
from parsubset.cli.saved import fit_in
from parsubset.errors import InputError, Interrupted
from parsubset.io.atomic import write_atomically


@dataclass(frozen=True)
class Outputs:
    form: str = "table"
    output: Path | None = None
    plot: Path | None = None
    plot_kind: str | None = None
    report: Path | None = None

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> "Outputs":
        """Check, before any work, that the files can be written."""
        taken = cls(**given(options, "form", "output", "plot", "plot_kind", "report"))
        if taken.plot_kind and not taken.plot:
            raise click.UsageError("--plot-kind needs --plot FILE")
        check_outputs(
            [options[name] for name in ("file", "cluster", "scheduler_file")],
            checkpoint=options.get("checkpoint"),
            output=taken.output,
            plot=taken.plot,
            report=taken.report,
        )
        return taken

    def ends_in(self, suffix: str) -> bool:
        return self.output is not None and self.output.suffix.lower() == suffix


@dataclass(frozen=True)
class Run:
    found: Any  # what the method returned, or had found when it was interrupted
    fit: Any  # the same; but of a cross-validation, the search or path that knows its choice
    interrupted: bool

    @classmethod
    def of(
        cls,
        method: Callable[..., Any],
        options: dict[str, Any],
        rule: str | None = None,
        in_blocks: bool = False,
    ) -> "Run":
        """Read the file, and call the method with the options that are left."""
        x, y, keywords = read_problem(options, in_blocks)
        interrupted = False
        with workers(options) as where:
            try:
                found = method(x, y, **keywords, **where, **given(options, *options))
            except Interrupted as stop:
                found = stop.result
                interrupted = True
        return cls(found, fit_in(found, rule), interrupted)

    def deliver(self, frame: Any, outputs: Outputs, as_json: bool = False) -> None:
        """Write the files, and print the table even if that fails."""
        try:
            self._write_files(frame, outputs, as_json)
        finally:
            print_found(self.found, frame, outputs.form)

    def finish(self, names: Iterable[str], stopped: bool = False) -> None:
        """Exit with the status that says whether the work was cut short."""
        mention_identifiers(names)
        if self.interrupted or stopped:
            cause = "Interrupted" if self.interrupted else "Stopped by the time limit"
            notice(f"{cause}: this is what was found so far.")
            raise click.exceptions.Exit(INTERRUPTED if self.interrupted else STOPPED)

    def _write_files(self, frame: Any, outputs: Outputs, as_json: bool) -> None:
        path = outputs.output
        try:
            if not self.interrupted:
                self._draw(outputs)
        except (InputError, OSError):
            if path and path.exists():
                path = None  # a failed run replaces no older result
            raise
        finally:
            if path and as_json:
                self.fit.save(path)
            elif path:
                write_atomically(path, as_csv(frame))

    def _draw(self, outputs: Outputs) -> None:
        if outputs.plot:
            kind = outputs.plot_kind
            save_plot(partial(self.fit.plot, kind) if kind else self.found.plot, outputs.plot)
        if outputs.report:
            self.fit.report(outputs.report)

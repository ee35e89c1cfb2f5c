"""The register of methods."""

import functools
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from parsubset.api.reading import read
from parsubset.design.design import Design
from parsubset.options.declare import Keywords, declared, takes
from parsubset.options.subsets import Rows
from parsubset.results.sequence import ModelSequence

Given = TypeVar("Given", bound=Rows)
Fitted = TypeVar("Fitted", bound=ModelSequence)

# Once the design is made these have no further use, and they may be large.
SPENT = (
    "X",
    "y",
    "data",
    "weights",
    "offset",
    "exclude",
    "include",
    "exclusive",
    "requires",
    "signs",
    "bounds",
)
_FITS: dict[Any, Callable[..., Any]] = {}


def method(
    options: Callable[Keywords, Given], needs_rows: bool = False
) -> Callable[[Callable[[Design, Given], Fitted]], Callable[Keywords, Fitted]]:
    """Register a fit of a design, and make it a public function that reads its own data."""

    def register(fit: Callable[[Design, Given], Fitted]) -> Callable[Keywords, Fitted]:
        @functools.wraps(fit)
        def from_the_data(given: Given) -> Fitted:
            return fit(read(given, needs_rows=needs_rows), given)

        _FITS[options] = fit
        return takes(options)(from_the_data)

    return register


@dataclass(frozen=True)
class Method:
    """A registered fit with its options, but without the rows, so that it is cheap to send."""

    options: Any
    module: str  # where the fit is registered

    @classmethod
    def of(cls, options: Rows) -> "Method":
        # The design has the groups, but pcLasso must know whether any were given.
        groups = None if getattr(options, "groups", None) is None else ()
        whole = cls(options, _FITS[type(options)].__module__)
        return whole.changed(**dict.fromkeys(SPENT), client=None, groups=groups)

    def changed(self, **changes: Any) -> "Method":
        """With other values for those of these options that the method has."""
        known = declared(type(self.options))
        own = {name: value for name, value in changes.items() if name in known}
        return replace(self, options=replace(self.options, **own))

    def with_ridges(self, ridges: Any) -> list["Method"]:
        """A variant for each penalty. The strongest is quickest, and its models seed the next."""
        return [self.changed(ridge=ridge) for ridge in np.unique(ridges)[::-1].tolist()]

    def fit(self, design: Design, *earlier: Any) -> Any:
        """A search may be given the same rows' fit under another penalty, to start from."""
        importlib.import_module(self.module)  # a cluster's worker may not have done so yet
        return _FITS[type(self.options)](design, self.options, *earlier)


def fit_in_turn(methods: Sequence[Method], design: Design) -> list[Any]:
    """Variants of one method, each starting from the last."""
    fits: list[Any] = []
    for one in methods:
        fits.append(one.fit(design, *fits[-1:]))
    return fits

"""Text for a stream that lacks some characters, such as a pipe on Windows."""

import codecs
from typing import IO, cast

SPELLINGS = {
    **{"α": "alpha", "β": "beta", "γ": "gamma", "Δ": "Delta", "η": "eta", "θ": "theta"},
    **{"λ": "lambda", "μ": "mu", "σ": "sigma", "Σ": "sum", "χ": "chi", "²": "^2", "₁": "_1"},
    **{"‖": "||", "−": "-", "±": "+/-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "…": "..."},
}


def legible(text: str, stream: IO[str] | None) -> str:
    """Symbols that the stream lacks are spelled out. Other letters are escaped, so none is lost."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, __name__).decode(encoding)


def _spell(error: UnicodeError) -> tuple[str, int]:
    error = cast(UnicodeEncodeError, error)
    character = error.object[error.start]
    return SPELLINGS.get(character) or ascii(character)[1:-1], error.start + 1


codecs.register_error(__name__, _spell)

"""Write output files so that a failed or killed run never leaves half of one."""

import errno
import os
import shutil
import uuid
from pathlib import Path

from parsubset.errors import InputError

# Another path would not have helped with these.
MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace the file at `path` with `content`, whole or not at all."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(data)  # a pipe or device must not be renamed over
        else:
            _replace(Path(path).resolve(), data)
    except OSError as error:
        kind = OSError if error.errno in MACHINE_FAULTS else InputError
        raise kind(f"cannot write '{path}': {error.strerror}") from error


def _replace(target: Path, data: bytes) -> None:
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

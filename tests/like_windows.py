"""A pytest plugin under which the package and its tests find no name that only POSIX has.

Libraries keep those names, since their builds for this system need them.
"""

import builtins
import re
import types

MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}
NAMES = {
    "signal": r"SIG(?!(ABRT|FPE|ILL|INT|SEGV|TERM)$)[A-Z].*|alarm|pause|pthread_.*|[gs]etitimer",
    "os": r"fork|register_at_fork|gete?[ug]id|sched_.*|mkfifo|killpg|setsid|uname|sysconf|chown",
    "mmap": r"(MAP|PROT|MADV)_.*",
}
usual_import = builtins.__import__


def import_as_on_windows(name, globals=None, locals=None, fromlist=(), level=0):
    is_ours = re.match(r"(parsubset|tests)\b", (globals or {}).get("__name__", ""))
    if is_ours and name in MODULES:
        raise ModuleNotFoundError(f"Windows has no module {name}")
    module = usual_import(name, globals, locals, fromlist, level)
    if not (is_ours and name in NAMES):
        return module
    names = {
        key: value for key, value in vars(module).items() if not re.fullmatch(NAMES[name], key)
    }
    return types.SimpleNamespace(**names)


def pytest_configure():
    builtins.__import__ = import_as_on_windows

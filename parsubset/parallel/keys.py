"""Throw-away TLS keys, and the Dask settings that use them.

`python -m parsubset.parallel.keys [PARENT]` makes them in a new private folder and prints
the settings' path. Every Dask process that has this path in DASK_CONFIG then speaks only TLS.
"""

import os
import sys
import tempfile
from pathlib import Path

import yaml
from distributed import Security

from parsubset.errors import InputError

# Dask opens an HTTP port in every scheduler and worker, dashboard or not. This preload script is
# given as text, so that it also runs where parsubset is missing.
CLOSE_HTTP = "def dask_setup(server):\n    server.http_server.stop()\n"
LOOPBACK = "127.0.0.1"
NO_HTTP = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0", "preload": [CLOSE_HTTP]}
# A scheduler keeps its last 1,000 messages to each worker, with their tasks' arguments. That is
# changed only in a scheduler of our own.
LOG_LENGTH = 10
ROLES = ("scheduler", "worker", "client")


def make_keys(parent: str | os.PathLike[str]) -> Path:
    """The settings file, beside `key.pem` and `cert.pem` in a folder that only its owner reads."""
    security = Security.temporary()
    try:
        folder = Path(tempfile.mkdtemp(prefix=".parsubset-", dir=Path(parent).expanduser()))
    except OSError as error:
        raise InputError(
            f"cannot keep the cluster's keys in '{parent}': {error.strerror}"
        ) from None
    key, cert, settings = (folder.resolve() / n for n in ("key.pem", "cert.pem", "dask.yaml"))
    pair = {"key": str(key), "cert": str(cert)}
    tls = {"ca-file": str(cert), **dict.fromkeys(ROLES, pair)}
    comm = {"require-encryption": True, "default-scheme": "tls", "tls": tls}
    server = {"preload": [CLOSE_HTTP], "http": {"routes": []}}
    distributed = {"comm": comm, "scheduler": server, "worker": server}
    distributed["admin"] = {"low-level-log-length": LOG_LENGTH}
    contents = {
        key: security.tls_client_key,
        cert: security.tls_client_cert,
        # This is ASCII whatever the paths, since Dask reads it in the system's encoding.
        settings: yaml.safe_dump({"distributed": distributed}),
    }
    for path, text in contents.items():
        path.touch(0o600)
        path.write_text(text, encoding="utf-8")
    return settings


def security_of(settings: Path) -> Security:
    """The same keys, for a process whose own settings do not name them."""
    key = str(settings.with_name("key.pem"))
    cert = str(settings.with_name("cert.pem"))
    keys = {f"tls_{role}_key": key for role in ROLES} | {f"tls_{role}_cert": cert for role in ROLES}
    return Security(require_encryption=True, tls_ca_file=cert, **keys)


if __name__ == "__main__":
    try:
        print(make_keys(sys.argv[1] if len(sys.argv) > 1 else "~"))
    except InputError as fault:
        sys.exit(f"Error: {fault}")

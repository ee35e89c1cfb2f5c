"""Arguments of Python that start Dask's own programs, on loopback only."""

LOOPBACK = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")
SCHEDULER = ("-m", "distributed.cli.dask_scheduler", "--port=0", *LOOPBACK)
WORKER = ("-m", "distributed.cli.dask_worker", "--no-nanny", "--nthreads=1", *LOOPBACK)

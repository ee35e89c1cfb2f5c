#!/usr/bin/env bash
# One command inside any allocation that has MPI, through dask-mpi. The first rank is the scheduler
# and each other rank a worker. With parsubset's environment active, from a job script or as one:
#   cluster_configs/mpi.sh data.csv --target y --checkpoint run.ckpt --time-limit 3300
# The arguments are those of `parsubset search`, or the name of another subcommand and its own.
# The exit status is the command's: after 3, the same search resumes its checkpoint. Variables:
#   RANKS       how many to start (all that the allocation has)
#   THREADS     for each worker (1); above 1, tell MPI not to bind a rank to one core
#   SHARED      a folder that every node sees, for the throw-away keys (home)
#   INTERFACE   the network to use, such as ib0
set -euo pipefail

# A command that has no use for workers needs no cluster.
case ${1:-} in
  search | validate | infer | compare) ;;
  path) [[ $* == *--cross-validate* ]] || exec parsubset "$@" ;;
  show | predict | score | report) exec parsubset "$@" ;;
  *) set -- search "$@" ;;
esac

command=''
trap '[ -n "$command" ] && kill -TERM "$command" || exit 143' TERM INT HUP

DASK_CONFIG=$(python -m parsubset.parallel.keys "${SHARED:-$HOME}")
export DASK_CONFIG
private=$(dirname "$DASK_CONFIG")
trap 'rm -rf "$private"; kill $(jobs -p) 2>/dev/null || true; wait' EXIT

mpirun ${RANKS:+-np "$RANKS"} \
  env DASK_CONFIG="$DASK_CONFIG" DASK_LOGGING__DISTRIBUTED=warning OMP_NUM_THREADS=1 \
  "$(command -v dask-mpi)" --scheduler-file "$private/scheduler.json" --protocol tls \
  ${INTERFACE:+--interface "$INTERFACE"} --dashboard-address 127.0.0.1:0 \
  --worker-class distributed.Worker --nthreads "${THREADS:-1}" --memory-limit 0 &
mpi=$!
until [ -s "$private/scheduler.json" ]; do
  if ! kill -0 "$mpi" 2>/dev/null || [ "$SECONDS" -gt 600 ]; then
    echo "Error: mpirun did not start the scheduler; its messages are above." >&2
    exit 1
  fi
  sleep 0.2
done

parsubset "$1" --scheduler-file "$private/scheduler.json" "${@:2}" &
command=$!
# A trapped signal ends `wait` early.
while kill -0 "$command" 2>/dev/null; do wait "$command" || true; done
wait "$command"

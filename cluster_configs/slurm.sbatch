#!/usr/bin/env bash
# One command inside one Slurm allocation. With parsubset's environment active:
#   sbatch cluster_configs/slurm.sbatch data.csv --target y --output result.json
#   sbatch cluster_configs/slurm.sbatch compare data.csv --target y
# The arguments are those of `parsubset search`, or the name of another subcommand and its own.
# Just before the wall-time limit, an exact search saves its checkpoint and requeues itself, for as
# long as each run makes progress. Other commands are interrupted then. Variables:
#   CHECKPOINT  the checkpoint file (parsubset-JOB.ckpt)
#   SHARED      a folder that every node sees, for the throw-away keys (home)
#   INTERFACE   the network to use, such as ib0
#SBATCH --job-name=parsubset
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=512M
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

command='' out_of_time='' signalled=''
trap 'out_of_time=yes; [ -z "$command" ] || kill -TERM "$command" || true' USR1
trap 'signalled=yes; [ -n "$command" ] && kill -TERM "$command" || exit 143' TERM HUP
fail() {
  echo "Error: $1" >&2
  exit 1
}

# A command that has no use for workers needs no cluster.
alone() {
  trap '' USR1
  exec parsubset "$@"
}
case ${1:-} in
  search | validate | infer | compare) ;;
  path) [[ $* == *--cross-validate* ]] || alone "$@" ;;
  show | predict | score | report) alone "$@" ;;
  *) set -- search "$@" ;;
esac

checkpoint='' previous=''
[ "$1" != search ] || checkpoint=${CHECKPOINT:-parsubset-$SLURM_JOB_ID.ckpt}
for word; do
  [ "$previous" != --checkpoint ] || checkpoint=$word
  case $word in
    --checkpoint=*) checkpoint=${word#*=} ;;
    --stepwise | --stepwise=* | --cross-validate | --cross-validate=*) checkpoint='' && break ;;
  esac
  previous=$word
done
count_nodes() {
  python -c 'import json, sys, zipfile
print(int(json.loads(zipfile.ZipFile(sys.argv[1]).read("header.json"))["nodes"]))' \
    "$checkpoint" 2>/dev/null || echo 0
}
nodes_before=$(count_nodes)

DASK_CONFIG=$(python -m parsubset.parallel.keys "${SHARED:-$HOME}")
export DASK_CONFIG DASK_LOGGING__DISTRIBUTED=warning OMP_NUM_THREADS=1
private=$(dirname "$DASK_CONFIG")
finish() {
  set +e
  trap '' TERM HUP USR1
  rm -rf "$private"
  # This reaches only the workers, which then close more quietly than srun would end them.
  scancel --signal=TERM "$SLURM_JOB_ID" && timeout 10 tail --pid="${workers:-}" -f /dev/null
  kill $(jobs -p)
  wait
} 2>/dev/null
trap finish EXIT
dask=(--scheduler-file "$private/scheduler.json" --protocol tls ${INTERFACE:+--interface "$INTERFACE"}
  --no-dashboard --dashboard-address 127.0.0.1:0)

dask scheduler "${dask[@]}" --port 0 &
scheduler=$!
until [ -s "$private/scheduler.json" ]; do
  kill -0 "$scheduler" 2>/dev/null || fail "the scheduler did not start; its messages are above."
  sleep 0.2
done
cores=${SLURM_CPUS_PER_TASK:-1}
srun --quiet --cpus-per-task="$cores" --kill-on-bad-exit=0 --export=ALL \
  dask worker "${dask[@]}" --no-nanny --nthreads "$cores" --memory-limit 0 --death-timeout 120 &
workers=$!

status=130 workers_lost=''
if [ -z "$out_of_time" ]; then
  parsubset "$1" --scheduler-file "$private/scheduler.json" \
    ${checkpoint:+--checkpoint "$checkpoint"} "${@:2}" &
  command=$!
  while kill -0 "$command" 2>/dev/null; do
    if [ -z "$workers_lost" ] && ! kill -0 "$workers" 2>/dev/null; then
      workers_lost=yes
      kill -TERM "$command" || true
    fi
    sleep 0.2 || true
  done
  status=0
  wait "$command" || status=$?
  command=''
fi

if [ "$status" -lt 128 ] || [ -n "$signalled" ]; then
  exit "$status"
elif [ -n "$workers_lost" ]; then
  fail "every worker has ended; their messages are above."
elif [ -z "$out_of_time" ]; then
  exit "$status"
elif [ -z "$checkpoint" ]; then
  echo "The wall time is up, and this command keeps no checkpoint; give it a longer --time." >&2
elif [ "$(count_nodes)" -gt "$nodes_before" ]; then
  echo "The wall time is up; requeueing to resume from the checkpoint." >&2
  scontrol requeue "$SLURM_JOB_ID"
else
  fail "the wall time is up, and this run saved no progress, so it is not requeued.
Give it a longer --time, and check that '$checkpoint' can be written."
fi
exit "$status"

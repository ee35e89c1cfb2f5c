"""Hold searches of small awkward problems against enumeration: python -m tests.stress"""

import argparse
import sys

from tests.stress.drawing import FAMILIES
from tests.stress.running import Case, draw_jobs, run

parser = argparse.ArgumentParser(prog="python -m tests.stress", description=__doc__)
parser.add_argument("--searches", type=int, default=1000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--jobs", type=int, default=2, help="worker processes")
parser.add_argument("--families", nargs="+", choices=FAMILIES, metavar="NAME", help="%(choices)s")
parser.add_argument("--solver", choices=["any", "narrow", "wide"], default="any")
parser.add_argument("--rules", action=argparse.BooleanOptionalAction, default=True)
parser.add_argument("--patience", type=float, default=20, help="seconds until a search has hung")
parser.add_argument("--replay", metavar="SEED", help="run one failure again, and show both tables")
given = parser.parse_args()

if given.replay:
    case = Case(*(int(part) if part.isdigit() else part for part in given.replay.split(",")))
    counts = run([[case]], 1, given.patience, show=True)
else:
    kinds = given.families or list(FAMILIES)
    jobs = draw_jobs(given.searches, given.seed, kinds, given.solver, given.rules)
    counts = run(jobs, given.jobs, given.patience)
totals = {name: counts.pop(name) for name in ("searches", "wrong", "unfinished")}
for name, count in sorted(counts.items()):
    print(f"{count:7} {name}")
print(", ".join(f"{count} {name}" for name, count in totals.items()))
sys.exit(bool(totals["wrong"] or totals["unfinished"]))

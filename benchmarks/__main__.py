import argparse
import compileall
from importlib import import_module
from pathlib import Path

from benchmarks.timing import share_blas_kernel

SPEED = ("search", "metrics", "process", "tuning", "limits", "features", "categories", "reading", "serving")
QUALITY = ("accuracy", "honesty", "searching", "impute", "audit", "recommend", "catalogues")
PARTS = SPEED + QUALITY

parser = argparse.ArgumentParser(
    "python -m benchmarks", description="Run knn beside its peers and print ratios."
)
parser.add_argument("part", nargs="?", choices=PARTS, help="default: all of them")
parser.add_argument("rest", nargs=argparse.REMAINDER, help="case names or options for that part")
arguments = parser.parse_args()
# As pip does on installing. Otherwise each timed process might compile knn afresh.
compileall.compile_dir(Path(__file__).parents[1] / "knncli", quiet=1)
share_blas_kernel()
for part in [arguments.part] if arguments.part else PARTS:
    print(f"\n## {part}\n", flush=True)
    import_module(f"benchmarks.{part}").main(arguments.rest)

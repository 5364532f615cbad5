import argparse
from importlib import import_module

PARTS = ("search", "metrics", "process", "tuning", "limits", "features", "reading", "recommend", "accuracy")

parser = argparse.ArgumentParser(
    "python -m benchmarks", description="Run knn beside its peers and print ratios."
)
parser.add_argument("part", nargs="?", choices=PARTS, help="default: all of them")
parser.add_argument("rest", nargs=argparse.REMAINDER, help="case names or options for that part")
arguments = parser.parse_args()
for part in [arguments.part] if arguments.part else PARTS:
    print(f"\n## {part}\n", flush=True)
    import_module(f"benchmarks.{part}").main(arguments.rest)

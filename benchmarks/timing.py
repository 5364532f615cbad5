"""Time contenders in turns, so that a busy moment hurts them alike."""

import os
import subprocess
import sys
import time

ROUNDS = 3
HOPELESS = 1.5  # a peer this many times slower than the best peer is timed once
KNN = [sys.executable, "-m", "knncli"]
# A small go-between, since a child's peak memory starts from its parent's size.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def share_blas_kernel():
    """FAISS brings an older OpenBLAS, which gives a processor that it does not know a far slower kernel.

    Call this before any peer is imported. Child processes inherit the choice.
    """
    import numpy  # noqa: F401  (so that its BLAS is loaded)
    from threadpoolctl import threadpool_info

    for library in threadpool_info():
        if library["internal_api"] == "openblas":
            os.environ.setdefault("OPENBLAS_CORETYPE", library["architecture"])


def race(contenders, rounds=ROUNDS):
    """The median seconds of each function."""
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        best_peer = min((min(taken) for name, taken in times.items() if taken and name != "knn"), default=0)
        for name, run in contenders.items():
            if name == "knn" or not times[name] or min(times[name]) < HOPELESS * best_peer:
                time.sleep(0.2)  # lets the last contender's threads stop spinning
                start = time.perf_counter()
                run()
                times[name].append(time.perf_counter() - start)
    return {name: sorted(taken)[(len(taken) - 1) // 2] for name, taken in times.items()}


def process(*command, stdin=None):
    """A function that runs the command to its end."""

    def run():
        with open(stdin or "/dev/null", "rb") as source:
            done = subprocess.run(
                list(map(str, command)), stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            )
        if done.returncode:
            raise RuntimeError(done.stderr.decode())

    return run


def peak_megabytes(*command):
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, command)], capture_output=True, check=True
    )
    return int(done.stdout) / 1024


def fastest_peer(times):
    return min((name for name in times if name != "knn"), key=times.get)


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def heading(*names):
    row(*names)
    row(*["---"] * len(names))


def chosen(cases, words):
    return {name: case for name, case in cases.items() if not words or any(word in name for word in words)}

"""Each module costs start-up time, so a textbook prediction loads none that it does not run."""

import subprocess
import sys

UNUSED = [
    *(
        f"model.{name}"
        for name in ("agghoo", "calibration", "evaluation", "heldout", "importance", "intervals")
    ),
    *(f"tuning.{name}" for name in ("copies", "near_copies", "scores", "selftune", "splits", "trials")),
    "learn",
]


def test_textbook_knn_loads_no_tuning(save):
    code = "import sys, knncli; knncli.predict(sys.argv[1], query=['x=1'], k=1); print(*sys.modules)"
    table = save("x,y\n1,a\n2,a\n5,b\n6,b\n")
    done = subprocess.run([sys.executable, "-c", code, table], capture_output=True, text=True, check=True)
    loaded = set(done.stdout.split())
    assert "knncli.model.predictor" in loaded
    assert not loaded & {f"knncli.{name}" for name in UNUSED}

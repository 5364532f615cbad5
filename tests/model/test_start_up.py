"""Each module costs start-up time, so a textbook prediction loads none that it does not run."""

import subprocess
import sys

UNUSED = {
    "model": ["agghoo", "calibration", "evaluation", "heldout", "importance", "intervals"],
    "tuning": ["copies", "near_copies", "scores", "selftune", "splits", "trials"],
    "learn": ["training"],
}


def test_textbook_knn_loads_no_tuning(save):
    table = save("x,y\n1,a\n2,a\n5,b\n6,b\n")
    command = [sys.executable, "-X", "importtime", "-m", "knncli", "predict", table, "-q", "x=1", "-k", "1"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = set(log.split())
    assert "knncli.model.predictor" in loaded
    assert not loaded & {f"knncli.{folder}.{name}" for folder, names in UNUSED.items() for name in names}

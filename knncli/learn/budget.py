"""How much work the learner does. It depends on the rows and on --effort; a clock would not repeat."""

import numpy as np

from knncli.core.frozen import frozen

EFFORTS = {"low": 0.3, "normal": 1.0, "high": 3.0}  # each multiplies the steps
ROWS_PER_STEP, ROWS_PER_NCA_STEP = 4, 20
FEWEST_STEPS, MOST_STEPS = 60, 1500
FEWEST_NCA_STEPS, MOST_NCA_STEPS = 16, 100
NCA_CANDIDATES = 4096
SMALL_TABLE = 700  # rows; up to here start-up is most of a command's time, and should stay so
SMALL_BATCH, LARGE_BATCH, ROWS_PER_BATCH_ROW = 96, 256, 8
# Members and hidden width. Six members between them hold out every row of a middling table.
QUICK_NETWORK, NORMAL_NETWORK, THOROUGH_NETWORK = (4, 64), (6, 96), (12, 128)


@frozen
class Budget:
    members: int  # of the ensemble
    width: int  # of each hidden layer
    batch: int  # rows per member and step
    steps: int  # at most; early stopping usually ends training sooner
    nca_steps: int
    nca_candidates: int  # the rows among which each NCA step looks for neighbours

    @staticmethod
    def of(rows: int, effort: str | None) -> "Budget":
        factor = EFFORTS[effort or "normal"]
        if effort == "high":
            members, width = THOROUGH_NETWORK
        else:
            members, width = QUICK_NETWORK if effort == "low" or rows <= SMALL_TABLE else NORMAL_NETWORK
        steps = np.clip(rows / ROWS_PER_STEP, FEWEST_STEPS, MOST_STEPS)
        nca_steps = np.clip(rows / ROWS_PER_NCA_STEP, FEWEST_NCA_STEPS, MOST_NCA_STEPS)
        return Budget(
            members,
            width,
            batch=int(np.clip(rows / ROWS_PER_BATCH_ROW, SMALL_BATCH, LARGE_BATCH)),
            steps=int(max(steps * factor, FEWEST_STEPS)),
            nca_steps=int(max(nca_steps * factor**0.5, FEWEST_NCA_STEPS)),
            nca_candidates=int(NCA_CANDIDATES * factor**0.5),
        )

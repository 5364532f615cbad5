"""What a careful user would write: PEER TRAIN QUERIES OUTPUT. It writes the predictions alone."""

import sys

import numpy as np
import pandas as pd

from benchmarks.search_peers import PEERS

peer, train_path, queries_path, output = sys.argv[1:]
train, queries = pd.read_csv(train_path), pd.read_csv(queries_path).to_numpy(float)
answers = train.pop("y").to_numpy()
rows = train.to_numpy(float)
spread = rows.std(axis=0)
spread[spread == 0] = 1
centre = rows.mean(axis=0)
_, nearest = PEERS[peer]((rows - centre) / spread, (queries - centre) / spread, 10)
pd.DataFrame({"prediction": np.mean(answers[nearest], axis=1)}).to_csv(output, index=False)

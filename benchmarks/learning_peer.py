"""Fit metric-learn's LMNN, in its own environment: python learning_peer.py DATA.npz RESULT.npz"""

import sys
import time
import warnings

import numpy as np
from metric_learn import LMNN
from threadpoolctl import threadpool_limits

warnings.simplefilter("ignore", FutureWarning)
data = np.load(sys.argv[1])
X, y = data["X"], data["y"]
with threadpool_limits(1):
    started = time.process_time()
    model = LMNN(n_neighbors=3, random_state=0).fit(X, y)
    seconds = time.process_time() - started
np.savez(sys.argv[2], components=model.components_, seconds=seconds)

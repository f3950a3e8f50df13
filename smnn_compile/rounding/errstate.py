"""Keep a caller's `numpy.seterr` out of our arithmetic, in which underflow is routine."""

import numpy as np

# A decorator: the call runs under NumPy's own defaults.
default_errstate = np.errstate(all="warn", under="ignore")

"""What a line net's outputs say about a row."""

import numpy as np

VERDICTS = np.array(["undecided", "imagined", "convincing"], object)
# The ordinary standard for overwhelming evidence: this much of the softmax on one class.
OVERWHELMING = 0.99


def verdicts(label: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """Convincing if answered; imagined if overwhelming, yet in the band; else undecided."""
    top = 1 / np.exp(evidence - evidence.max(axis=1, keepdims=True)).sum(axis=1)
    k = evidence.shape[1]
    return np.asarray(VERDICTS[np.where(label < k, 2, (top >= OVERWHELMING) & (k > 1))])

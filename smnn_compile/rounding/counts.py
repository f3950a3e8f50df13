"""The relative error of each computation, as a count of roundings. docs/rounding.md derives them.

No other module turns a count into a γ.
"""

from typing import NamedTuple

import numpy as np

PLACING = 2  # z = (x − centre)·scale
STORING = 1  # a constant goes from float64 to the file's type
WEIGHTING = 3  # a coordinate is multiplied by a width, which is itself computed and stored
SQUARING = 4  # beyond its sum, a square of weighted differences
INPUT = 3  # the input's own rounding, as a share of one squared distance
BAND_TEST = 8  # the band's sums and products, and the exponents that must keep its order
SPAN = 2  # beyond those of a square: a span's stored weights, and its width
NARROWED_TERM = 12  # beyond its sum, a narrowed span
ENCLOSURE_TEST = 4
CHART = 5  # beyond its sum, a barycentric coordinate as one affine map of z
RAMP = 6  # beyond placing z: a ramp's stored slope and bias, its product and sum, and two to spare
EXP = 32  # ONNX fixes no accuracy for exp. Runtimes keep within a few last places.
OWN_STEPS = 12  # around a sum that is found in float64
RATIO = 16  # a quotient of sums, and the steps around it
# The prover works in float64 itself, so to be provable a float64 file leaves room for its rounding.
HEADROOM = {"float32": 1, "float64": 8}


def gamma(roundings: int, dtype: str) -> float:
    """γₙ: the relative error of a product of n roundings.

    A sum of n products, added in any order, is off by at most γₙ times the sum of their sizes.
    """
    nu = roundings * float(np.finfo(dtype).eps) / 2
    return nu / (1 - nu)


def in_float64(terms: int) -> float:
    """The error of our own arithmetic, in a sum of this many terms and the steps around it."""
    return gamma(terms + OWN_STEPS, "float64")


class Errors(NamedTuple):
    """For rows of d features, in one number type."""

    d: int
    dtype: str

    def _of(self, roundings: int) -> float:
        return gamma(roundings * HEADROOM[self.dtype], self.dtype)

    @property
    def enclosure(self) -> float:
        """Of ‖z‖², and of its comparison with the enclosure's."""
        return self._of(self.d + 2 * PLACING + ENCLOSURE_TEST)

    @property
    def placed_input(self) -> float:
        """Of z, as the place of a real input. Its rounding counts twice, by way of float64."""
        return self._of(PLACING + 2)

    @property
    def product(self) -> float:
        """g: through the band's test, ‖q‖² − 2z·q is off by at most g(2‖q‖² + ‖z‖²)."""
        terms = self.d + 1
        # The biases are found in float64, whose rounding matters only to a float64 file.
        bias = self.d + 2 * PLACING + 2 if self.dtype == "float64" else 0
        return self._of(terms + PLACING + STORING + 2 * INPUT + BAND_TEST + bias)

    @property
    def differences(self) -> float:
        """Of the band's test on two sums of squared differences."""
        return self._of(2 * (self.d + SQUARING + INPUT) + SPAN + BAND_TEST)

    @property
    def narrowing(self) -> float:
        """Of a narrowed span: its own sums, and its share of the test's errors."""
        return self._of(self.d + NARROWED_TERM + self.d + SQUARING + 2 * BAND_TEST)

    @property
    def stored_vertex(self) -> float:
        """Of a vertex's coordinate, as a span reads it from the file."""
        return self._of(PLACING + STORING + WEIGHTING)

    @property
    def pruning(self) -> float:
        """Of the squares by which a lookup leaves a vertex out: the file's, and our own."""
        return self._of(8 * (self.d + BAND_TEST))

    @property
    def height(self) -> float:
        """Of a point's height above a cut of the lookup's tree."""
        return self._of(self.d + 2 * PLACING)

    @property
    def coordinate(self) -> float:
        """Of a barycentric coordinate, as a share of its terms' sizes."""
        return self._of(self.d + CHART)

    @property
    def input_in_squares(self) -> float:
        """What rounding the input does to D(q) − D(p), as a share of D(p) + D(q)."""
        return self._of(INPUT)

    @property
    def input_at_corner(self) -> float:
        """Half of the same, as a share of D(p) alone. D(q) ≤ 2D(p) + 2‖p − q‖² triples it."""
        return self._of((3 * INPUT + 1) // 2)

    @property
    def threshold(self) -> float:
        """Of a stored threshold, through a test's few sums."""
        return self._of(BAND_TEST)

    @property
    def length(self) -> float:
        """Of ‖z‖₂, or of its square, through a test."""
        return self._of(self.d + 2 * BAND_TEST)

    @property
    def ratio(self) -> float:
        """Of a margin, which is a lead over a span."""
        return self._of(RATIO)

    @property
    def ramp(self) -> float:
        """Of a ramp's input, as a share of the distance from the centre to its farther knot."""
        return self._of(PLACING + RAMP)

    def curved_score(self, ramps: int) -> float:
        """Of a plane's score, where each sum has this many ramps from either end of the box."""
        return self._of(2 * ramps + self.d + 2 * BAND_TEST)

    def softmax(self, k: int) -> float:
        return self._of(k + EXP)

    def shares(self, k: int) -> float:
        """Of k scores, each divided by their sum."""
        return self._of(2 * k + RATIO)

    def summed_shares(self, k: int) -> float:
        """Of shares that are sums of barycentric coordinates."""
        return self._of(k + 4 * (self.d + WEIGHTING))

    def layer(self, terms: int) -> float:
        """Of a sum of this many products and a bias, whose weights were rounded as stored."""
        return self._of(terms + 1 + STORING)

    def tiled_sum(self, terms: int, tiles: int) -> float:
        """Of tiles of this many terms, added in any order, through the band's test."""
        return self._of(terms + tiles + 2 * BAND_TEST)

    def roundings(self, count: int) -> float:
        """For a step so short that its caller counts it."""
        return self._of(count)

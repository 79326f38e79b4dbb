"""Confidence intervals for one solve rate, and for the difference between two on the same tasks.

Both are score intervals. Unlike the usual mean and standard error, they stay wide when there are few tasks
or when two gears happen to agree on all of them.
"""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist

from msgspec import Struct

Z = NormalDist().inv_cdf(0.9)
"""Each end of an interval is a one-sided 90% bound, so the whole interval covers 80%."""


class Estimate(Struct, frozen=True):
    """A measured share or difference of shares, and the interval around it."""

    value: float
    low: float
    high: float


class Paired(Struct, frozen=True):
    """Of so many tasks, how many only one gear solved (`won`) and how many only the reference (`lost`)."""

    tasks: float
    won: float
    lost: float

    @classmethod
    def of(cls, solved: Sequence[bool], reference: Sequence[bool]) -> "Paired":
        """Count the results of two gears, given in the same order of tasks."""
        pairs = list(zip(solved, reference, strict=True))
        return cls(len(pairs), pairs.count((True, False)), pairs.count((False, True)))

    def scaled_to(self, tasks: int) -> "Paired":
        """The counts to expect on another number of tasks, at the same rates."""
        factor = tasks / self.tasks
        return Paired(tasks, self.won * factor, self.lost * factor)

    def is_above(self, difference: float, z: float = Z) -> bool:
        """Whether the gear's true rate minus the reference's is shown to be above this difference.

        This is the score test of Tango (Statistics in Medicine 17, 1998).
        """
        n, won, lost = self.tasks, self.won, self.lost
        linear = (2 * n - won + lost) * difference - won - lost
        discriminant = linear**2 + 8 * n * lost * difference * (1 - difference)
        likeliest_lost = (sqrt(max(0, discriminant)) - linear) / (4 * n)
        variance = n * (2 * likeliest_lost + difference * (1 - difference))
        return won - lost - n * difference > z * sqrt(max(0, variance))

    def difference(self, z: float = Z) -> Estimate:
        """The gear's solve rate minus the reference's."""
        mirrored = Paired(self.tasks, self.lost, self.won)
        return Estimate((self.won - self.lost) / self.tasks, self._lower_bound(z), -mirrored._lower_bound(z))

    def _lower_bound(self, z: float) -> float:
        low, high = -1.0, (self.won - self.lost) / self.tasks
        while high - low > 1e-6:
            middle = (low + high) / 2
            low, high = (middle, high) if self.is_above(middle, z) else (low, middle)
        return low


def solve_rate(solved: int, tasks: int, z: float = Z) -> Estimate:
    """The share of tasks solved, with Wilson's interval."""
    centre = (solved + z**2 / 2) / (tasks + z**2)
    spread = z * sqrt(solved * (tasks - solved) / tasks + z**2 / 4) / (tasks + z**2)
    rate = solved / tasks
    return Estimate(rate, max(0.0, min(rate, centre - spread)), min(1.0, max(rate, centre + spread)))

"""The default's candidate for densities that jump both ways, which no class of one sign holds."""

from dataclasses import dataclass

import numpy as np

from decomp.arrays import Array, Index, Mask
from decomp.bases.curve import Curve
from decomp.kernels.partitions import mean_lines, segment_chances, segment_lines
from decomp.models.density.distribution import Density
from decomp.models.density.draws import Draws
from decomp.models.density.knots import evenly, graded

_FIRST_CUTS = 100
_JUMPS = 2.0  # the prior's rate of cuts


@dataclass(frozen=True)
class Segments:
    """Cuts may lie at `places`, each with so many bins `below` it. The search starts `at` some."""

    draws: Draws
    places: Array
    below: Index
    at: Index

    @staticmethod
    def of(draws: Draws) -> "Segments":
        x = draws.centres
        points = graded(np.unique(np.r_[0.0, x, 1.0]), 2 * float(np.median(np.diff(x))))
        middles = (points[1:] + points[:-1]) / 2
        places = np.r_[0.0, middles[int(x[0] > 0) : len(middles) - int(x[-1] < 1)], 1.0]
        below = np.append(np.searchsorted(x, places[:-1]), len(x))
        return Segments(draws, places, below, evenly(places, _FIRST_CUTS))

    def mean(self, rows: Mask | None) -> Density:
        """The posterior mean of a density that is linear between cuts at unknown places.

        Cuts are sought on a coarse grid, and then ever more finely where they are likely.
        """
        draws, places, at = self.draws, self.places, self.at
        totals = draws.training(rows) * (draws.size / len(draws.w))
        sums = (np.append(0.0, np.cumsum(part)) for part in (totals, totals * draws.centres))
        count, moment = (part[self.below] for part in sums)
        for _ in range(4):
            cuts, counts = places[at], count[at]
            score, tilt = segment_lines(cuts, counts, moment[at])
            chance = segment_chances(score + np.log(_JUMPS * np.gradient(at) / len(places)))
            cut = chance.sum(axis=0)[:-1]
            likely = np.flatnonzero(cut > max(0.1, np.sort(cut)[-25:][0] + 1e-6))
            finer = np.union1d(at, np.linspace(at[likely - 1], at[likely + 1], 9).astype(np.intp))
            if len(finer) == len(at):
                break
            at = finer
        lines = mean_lines(cuts, counts, tilt, chance)
        ends = lines[:, 0] + lines[:, 1] * np.diff(cuts)
        density = Density(Curve(cuts, np.vstack([np.zeros(2), lines, [ends[-1], 0.0]])))
        return density.times(1 / float((lines[:, 0] + ends) @ np.diff(cuts) / 2))

"""The noise around a fit, as the variance of each row's pull on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decomp.arrays import Array
from decomp.data.samples import Sample
from decomp.errors import DataError
from decomp.losses import Likelihood
from decomp.losses.working import Working
from decomp.models.rows import Rows
from decomp.noise.chords import chord_residuals
from decomp.noise.spread import Spread

LEAST_VARIANCE = 1e-20
_POWERS = np.linspace(0, 1, 5)
_GROSS = 4.0  # times the ninth decile of the residuals: too rare to say where the noise is large
_ENOUGH = 20_000  # rows, to choose a power or a quantile


@dataclass(frozen=True)
class Scores:
    """Near a fit f with `edf` degrees of freedom, the loss is the sum of h (f + r - g)^2 in g.

    A row's score is h r. All is in standard units, and f leaves out any offset.
    """

    rows: Rows
    f: Array
    r: Array
    h: Array
    edf: float
    along: Sequence[Array]  # what the size of the noise may depend on
    known: Array | None = None  # the variance, if it was found already

    @staticmethod
    def at(rows: Rows, f: Array, edf: float) -> "Scores":
        if len(rows) < edf + 1:
            raise DataError(
                f"This model needs at least {np.ceil(edf + 1):.0f} rows to measure the noise, "
                f"found {len(rows)}."
            )
        whole = f if rows.offset is None else f + rows.offset
        if rows.along:
            along = [rows.along[1]]
        else:
            along = [f, *(np.nan_to_num(rows.column(j)) for j in rows.positions)]
        z, h = Working.at(rows.loss, rows.y, rows.w, whole, along * bool(rows.along))(whole)
        return Scores(rows, f, z - whole, h, edf, along)

    def reweighted(self, factor: Array) -> "Scores":
        """Those of a fit whose weights were multiplied by a factor."""
        return replace(self, h=self.h * factor, known=self.variance * factor**2)

    @cached_property
    def values(self) -> Array:
        return self.h * self.r

    @cached_property
    def excess(self) -> Array:
        """What gross residuals add where they lie, since a fit that is tuned to them leans in."""
        if not self.rows.loss.is_quadratic:
            return np.zeros(len(self.r))
        return np.maximum(self.values**2 - _GROSS**2 * self.variance, 0.0)

    @property
    def tamed(self) -> Array:
        """The scores, with any that heavy tails made drawn in to three standard deviations."""
        if self.rows.loss.least_dispersion(self.rows.y):
            return self.values
        reach = 3 * np.sqrt(self.variance)
        return self.values.clip(-reach, reach)

    @cached_property
    def size(self) -> Array:
        """Each row's noise over the typical size."""
        if not self.rows.loss.is_quadratic:
            return np.ones(len(self.r))
        residuals = self.values / np.sqrt(self._profile)
        if self.rows.along:  # differences are free of the fit's own error
            residuals = chord_residuals(Sample(self.along[0], residuals, np.ones(len(residuals))))
        spread = Spread.of(self.along, residuals)
        return spread(self.along) / spread.level

    @cached_property
    def variance(self) -> Array:
        """That of each score, by a smooth model, so that rare large values count everywhere."""
        if self.known is not None:
            return self.known
        if least := self.rows.loss.least_dispersion(self.rows.y):
            return least * self.h * self.rows.w
        profile, squares = self._profile, self.values**2
        if isinstance(self.rows.loss, Likelihood):  # rows of tiny mean have wild ratios
            weight = self.h * self.rows.w / profile
            variance = profile * (weight @ squares) / (weight @ profile)
        else:
            size, squares = self.size**2, squares / profile
            usual = np.quantile((squares / size)[:: len(size) // _ENOUGH + 1], 0.9)
            capped = np.minimum(squares, _GROSS**2 * usual * size) if usual else squares
            variance = profile * (size * np.mean(capped / size) + np.mean(squares - capped))
        return np.maximum(variance / (1 - self.edf / len(profile)), LEAST_VARIANCE * profile)

    @cached_property
    def dof(self) -> float:
        """Satterthwaite's degrees of freedom for the noise's variance. Heavy tails leave few."""
        dependence, n = self.rows.dependence, len(self.r)
        dof = n - self.edf
        if not self.rows.loss.least_dispersion(self.rows.y):
            squares = self.values**2 / self.variance
            kurtosis = float(n * (squares @ squares) / (squares.sum() ** 2 or 1))
            dof *= 2 / max(kurtosis - 1, 2)
        if dependence.serial:
            dof = min(dof, n / (2 * dependence.serial.inflation) - self.edf / 2)
        elif dependence.groups is not None:
            sizes = np.bincount(dependence.groups, self.h)
            dof = min(dof, sizes.sum() ** 2 / (sizes @ sizes) - 1)
        return max(dof, min(n - self.edf, 3.0))

    @property
    def dispersion(self) -> float:
        """Pearson's estimate, for a row of mean weight and one unit of exposure, in y's units."""
        rows, loss, data = self.rows, self.rows.loss, self.rows.data
        f = self.f if rows.offset is None else self.f + rows.offset
        mean = loss.inverse_link(rows.scale.user(f))
        squares = (data.y - mean) ** 2
        if isinstance(loss, Likelihood):
            squares /= np.maximum(loss.variance(mean), 1e-300)
        w = rows.w
        if data.exposure is not None:
            w = w / np.mean(w / data.exposure)
        return float(w @ squares / (len(w) - self.edf))

    @cached_property
    def _profile(self) -> Array:
        """How a score's variance follows the weights, and under a log link the mean."""
        w, loss, squares = self.rows.w, self.rows.loss, self.values**2
        profile = self.h * likeliest_power(w, squares / self.h)
        if isinstance(loss, Likelihood) and np.ptp(self.h / w) > 1e-9:
            profile *= likeliest_power(self.h / w / np.mean(self.h / w), squares / profile)
        return profile


def likeliest_power(base: Array, squares: Array) -> Array:
    """The power of `base`, from 0 to 1, to which the mean of `squares` is most nearly in ratio.

    For weights, 0 means that they are precisions, and 1 that they are sampling weights.
    """
    if not np.ptp(base):
        return np.ones(len(base))
    logs, squares = (part[:: len(base) // _ENOUGH + 1] for part in (np.log(base), squares))
    costs = [np.log(squares @ np.exp(-p * logs) + 1e-300) + p * logs.mean() for p in _POWERS]
    return base ** _POWERS[np.argmin(costs)]

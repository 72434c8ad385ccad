"""Noises. Each draws y given a generator, x and the truth at x, so it need not be additive."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.signal import lfilter

Noise = Callable[[np.random.Generator, np.ndarray, np.ndarray], np.ndarray]


def normal(sd: float = 0.1) -> Noise:
    """Normal errors.

    Parameters
    ----------
    sd : float
        Their standard deviation.

    Examples
    --------
    >>> x = np.linspace(0, 1, 10_000)
    >>> y = normal(2.0)(np.random.default_rng(0), x, 0 * x)
    >>> print(y.std().round(1))
    2.0
    """
    return lambda rng, x, f: f + sd * rng.standard_normal(len(f))


def student_t(df: float, scale: float = 0.1) -> Noise:
    """Errors with heavy tails.

    Parameters
    ----------
    df : float
        The degrees of freedom. The errors have moments only of lower order.
    scale : float
        What a standard Student t variable is multiplied by.

    Examples
    --------
    >>> x = np.linspace(0, 1, 10_000)
    >>> y = student_t(1, scale=2.0)(np.random.default_rng(0), x, 0 * x)
    >>> round(np.median(abs(y)))
    2
    """
    return lambda rng, x, f: f + scale * rng.standard_t(df, len(f))


def unequal(sd: float = 0.1) -> Noise:
    """Normal errors whose sd rises tenfold, linearly, along the first column of x in [0, 1].

    Parameters
    ----------
    sd : float
        Their root mean square under the uniform design.

    Examples
    --------
    >>> x = np.repeat([0.0, 1.0], 10_000)
    >>> y = unequal()(np.random.default_rng(0), x, 0 * x)
    >>> round(y[x == 1].std() / y[x == 0].std())
    10
    """

    def draw(rng: np.random.Generator, x: np.ndarray, f: np.ndarray) -> np.ndarray:
        spread = (1 + 9 * x.reshape(len(f), -1)[:, 0]) / np.sqrt(37)
        return f + sd * spread * rng.standard_normal(len(f))

    return draw


def arma(ar: Sequence[float] = (), ma: Sequence[float] = (), sd: float = 0.1) -> Noise:
    """Normal errors that form a stationary ARMA series, in order of the first column of x.

    Parameters
    ----------
    ar, ma : sequence of float
        The autoregressive and moving-average coefficients, from lag 1, with the signs of R's
        ``arima``. The series must forget its start within 1,000 steps.
    sd : float
        The standard deviation of one error.

    Examples
    --------
    >>> x = np.linspace(0, 1, 10_000)
    >>> y = arma(ar=[0.6])(np.random.default_rng(0), x, 0 * x)
    >>> print(np.corrcoef(y[1:], y[:-1])[0, 1].round(1), y.std().round(2))
    0.6 0.1
    """
    burn_in, taps = 1000, ([1.0, *ma], [1.0, *np.negative(ar)])
    gain = np.linalg.norm(lfilter(*taps, np.eye(1, burn_in)[0]))

    def draw(rng: np.random.Generator, x: np.ndarray, f: np.ndarray) -> np.ndarray:
        series = lfilter(*taps, rng.standard_normal(burn_in + len(f)))[burn_in:]
        rank = x.reshape(len(f), -1)[:, 0].argsort(kind="stable").argsort()
        return f + sd / gain * series[rank]

    return draw

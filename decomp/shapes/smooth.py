"""The one candidate that is a penalty and not a class."""

from dataclasses import dataclass

from decomp.errors import ShapeError


@dataclass(frozen=True, repr=False)
class Smooth:
    """A spline with a penalty on its derivative of order k, as a candidate in a list.

    Its L is a frequency, one over the bandwidth; at L = 0 it is a polynomial of degree k - 1.

    Parameters
    ----------
    k : int
        From 1 to 4. ``Smooth(2)`` is like a cubic smoothing spline.
    jumps : bool
        Add a step function, with steps where the training rows show clear ones. Squared loss only.
    ranked : bool
        Measure the bandwidth partly in ranks of x, so that it narrows where the data are dense.
    adaptive : bool
        Lighten the penalty where the fit is rough, and stiffen it elsewhere.

    Examples
    --------
    >>> import numpy as np
    >>> from decomp import F, ShapeRegressor, Smooth
    >>> x = np.linspace(0, 1, 200)
    >>> model = ShapeRegressor([F(1), Smooth(3, jumps=True)]).fit(x, x**2 - (x > 0.5))
    >>> model.predict([0.4, 0.6]).round(2)
    array([ 0.16, -0.64])
    """

    k: int = 2
    jumps: bool = False
    ranked: bool = False
    adaptive: bool = False

    def __post_init__(self) -> None:
        if self.k not in (1, 2, 3, 4):
            raise ShapeError(f"Smooth takes an order k from 1 to 4, found {self.k!r}.")

    def __repr__(self) -> str:
        options = (f", {name}=True" for name, on in vars(self).items() if on and name != "k")
        return f"Smooth({self.k}{''.join(options)})"

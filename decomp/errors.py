"""The errors and warnings that the library raises."""


class DecompError(Exception):
    """Base class of the library's errors.

    Examples
    --------
    >>> from decomp import DataError, DecompError
    >>> issubclass(DataError, DecompError)
    True
    """


class DataError(DecompError, ValueError):
    """The data cannot be used as they are.

    Examples
    --------
    >>> from decomp import ShapeRegressor
    >>> ShapeRegressor().fit([1, 2, 3], [1, 2])
    Traceback (most recent call last):
    decomp.errors.DataError: y has 2 rows but x has 3; pass one value per row.
    """


class ShapeError(DecompError, ValueError):
    """A class is declared wrongly, or does not suit the data.

    Examples
    --------
    >>> from decomp import C
    >>> C(0)
    Traceback (most recent call last):
    decomp.errors.ShapeError: The order k must be a whole number from 1 to 6, found 0.
    """


class EmptyClassError(ShapeError):
    """No function meets all the constraints of a class.

    Examples
    --------
    >>> from decomp import Bounded, ShapeRegressor
    >>> ShapeRegressor(Bounded(0, 1) & Bounded(2, 3)).fit([1, 2], [1, 2])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    decomp.errors.EmptyClassError: The class is empty...
    """


class SolverError(DecompError, RuntimeError):
    """No solver gave a solution that passed verification.

    Examples
    --------
    >>> from decomp import SolverError
    >>> issubclass(SolverError, RuntimeError)
    True
    """


class SearchWarning(UserWarning):
    """The held-out loss was still falling at the largest L that can be tried.

    Examples
    --------
    >>> import warnings
    >>> from decomp import SearchWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", SearchWarning)
    """

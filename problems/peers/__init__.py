"""Other packages' estimators behind one `fit` and `predict`."""

from problems.peers.base import Peer
from problems.peers.cvxpy_loop import CvxpyLoop
from problems.peers.python import Boosting, Forest, Isotonic, KernelRidge, PyGAM
from problems.peers.r import (
    MGCV_ADAPTIVE,
    MGCV_ADDITIVE,
    MGCV_DEFAULT,
    MGCV_DISCRETE,
    RGam,
    scam,
)

__all__ = [
    "MGCV_ADAPTIVE",
    "MGCV_ADDITIVE",
    "MGCV_DEFAULT",
    "MGCV_DISCRETE",
    "Boosting",
    "CvxpyLoop",
    "Forest",
    "Isotonic",
    "KernelRidge",
    "Peer",
    "PyGAM",
    "RGam",
    "scam",
]

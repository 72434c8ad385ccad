"""Other packages' estimators behind one `fit` and `predict`."""

from problems.peers.base import Peer
from problems.peers.cvxpy_loop import CvxpyLoop
from problems.peers.python import Boosting, Forest, Isotonic, KernelRidge, PyGAM
from problems.peers.r import (
    BART,
    MGCV_ADAPTIVE,
    MGCV_ADDITIVE,
    MGCV_DEFAULT,
    MGCV_DISCRETE,
    GammAR1,
    RCall,
    RGam,
    scam,
)

__all__ = [
    "BART",
    "MGCV_ADAPTIVE",
    "MGCV_ADDITIVE",
    "MGCV_DEFAULT",
    "MGCV_DISCRETE",
    "Boosting",
    "CvxpyLoop",
    "Forest",
    "GammAR1",
    "Isotonic",
    "KernelRidge",
    "Peer",
    "PyGAM",
    "RCall",
    "RGam",
    "scam",
]

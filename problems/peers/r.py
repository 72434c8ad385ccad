"""Peers from R's mgcv and scam, run in one R process that lives as long as this one."""

import atexit
import shutil
import subprocess
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from problems.peers.base import Peer

_ONE_REQUEST = threading.Lock()


@cache
def _session() -> subprocess.Popen[str]:
    command = ["Rscript", "--vanilla", str(Path(__file__).with_name("session.R"))]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(process.communicate)
    return process


def _request(action: str, call: str, x: np.ndarray, **files: bytes) -> dict[str, bytes]:
    """Hand `files` to session.R, and return them with those that it wrote."""
    with _ONE_REQUEST, TemporaryDirectory() as folder:
        for name, content in {"x": x.tobytes(), **files}.items():
            Path(folder, name).write_bytes(content)
        session = _session()
        assert session.stdout is not None
        try:
            print(action, folder, x.shape[1], call, sep="\t", file=session.stdin, flush=True)
            reply = session.stdout.readline().strip()
        except BaseException:  # an interrupted request's reply must not answer the next one
            session.kill()
            _session.cache_clear()
            raise
        if reply != "ok":
            raise RuntimeError(f"R could not {action} {call}: {reply}")
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@cache
def _installed(package: str) -> bool:
    test = f"quit(status = system.file(package = '{package}') == '')"
    return bool(shutil.which("Rscript")) and subprocess.call(["Rscript", "-e", test]) == 0


@dataclass(frozen=True)
class RFit:
    """A serialised R model, and the seconds that its fit took inside R."""

    call: str
    saved: bytes
    seconds: float

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.frombuffer(_request("predict", self.call, x, model=self.saved)["answer"])

    def standard_errors(self, x: np.ndarray) -> np.ndarray:
        return np.frombuffer(_request("errors", self.call, x, model=self.saved)["answer"])


class RGam(Peer):
    """An R model with a smooth term for each column; a column of under four values is linear.

    Parameters
    ----------
    function : str
        The fitting function, with its package.
    k : int
        The basis size, cut to a column's number of distinct values.
    bs : str
        The basis.
    options : str
        Further arguments, as R code.

    Examples
    --------
    >>> RGam("mgcv::bam", k=5, options="discrete=TRUE").call(np.arange(9.0)[:, None])
    "mgcv::bam(y ~ s(V1, k=5, bs='tp'), data=rows, discrete=TRUE)"
    """

    def __init__(
        self, function: str = "mgcv::gam", k: int = 10, bs: str = "tp", options: str = ""
    ) -> None:
        self.function = function
        self.k = k
        self.bs = bs
        self.options = options

    def available(self) -> bool:
        return _installed(self.function.partition("::")[0])

    def call(self, x: np.ndarray) -> str:
        """The R code that fits the model."""
        distinct = [len(np.unique(column)) for column in x.T]
        terms = " + ".join(
            f"s(V{j}, k={min(self.k, count)}, bs='{self.bs}')" if count > 3 else f"V{j}"
            for j, count in enumerate(distinct, start=1)
        )
        arguments = filter(None, [f"y ~ {terms}", "data=rows", self.options])
        return f"{self.function}({', '.join(arguments)})"

    def train(self, x: np.ndarray, y: np.ndarray) -> RFit:
        call = self.call(x)
        files = _request("fit", call, x, y=y.tobytes())
        return RFit(call, files["model"], np.frombuffer(files["answer"]).item())


class RCall(RGam):
    """An R model written out: `code` fits the data frame `rows`, with columns V1, V2, ... and y.

    It starts with the package's name and "::".
    """

    def __init__(self, code: str) -> None:
        self.code = code

    def available(self) -> bool:
        return _installed(self.code.partition("::")[0])

    def call(self, x: np.ndarray) -> str:
        return self.code


class GammAR1(RGam):
    """mgcv's `gamm` on one column, by REML, with AR(1) errors along it.

    nlme's cost is cubic in the length of a series. So a longer one is cut into stretches of at
    most `stretch` rows, which share one correlation and are taken to be independent.
    """

    def __init__(self, k: int = 40, stretch: int = 300) -> None:
        self.k = k
        self.stretch = stretch

    def available(self) -> bool:
        return _installed("mgcv")

    def call(self, x: np.ndarray) -> str:
        return (
            f"mgcv::gamm(y ~ s(V1, k={self.k}, bs='cr'), data=rows, method='REML', "
            "correlation=nlme::corAR1(form=~1|V2))$gam"
        )

    def train(self, x: np.ndarray, y: np.ndarray) -> RFit:
        order, n = np.argsort(x[:, 0]), len(y)
        stretches = np.arange(n) * -(-n // self.stretch) // n
        return super().train(np.column_stack([x[order], stretches]), y[order])


@dataclass(frozen=True)
class Cells:
    """A step function, with a value before, between and after the cuts."""

    cuts: np.ndarray
    values: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.values[np.searchsorted(self.cuts, x[:, 0])]


class BART(Peer):
    """The posterior mean of dbarts' `bart` on one column, with `numcut` even cut points.

    Its trees are constant between the cuts, so R predicts once in each cell.
    """

    def __init__(self, numcut: int = 2000) -> None:
        self.numcut = numcut

    def available(self) -> bool:
        return _installed("dbarts")

    def train(self, x: np.ndarray, y: np.ndarray) -> Cells:
        if x.shape[1] > 1:
            raise ValueError(f"This peer fits one column, found {x.shape[1]}.")
        cells = self.numcut + 1
        middles = f"min(rows$V1) + diff(range(rows$V1)) * (1:{cells} - 0.5) / {cells}"
        call = (
            f"dbarts::bart(matrix(rows$V1), rows$y, matrix({middles}), numcut={self.numcut}, "
            "keeptrainfits=FALSE, verbose=FALSE, seed=0)$yhat.test.mean"
        )
        values = np.frombuffer(_request("fit", call, x, y=y.tobytes())["answer"])[1:]
        return Cells(np.linspace(x.min(), x.max(), cells + 1)[1:-1], values)


def scam(bs: str, k: int = 10, family: str = "") -> RGam:
    """scam's fit with the basis `bs`: "mpi" is increasing, "micx" convex as well."""
    return RGam("scam::scam", k, bs, family and f"family={family}")


MGCV_DEFAULT = RGam()
MGCV_ADAPTIVE = RGam("mgcv::bam", k=60, bs="ad")
MGCV_ADDITIVE = RGam("mgcv::bam", k=30)
MGCV_DISCRETE = RGam("mgcv::bam", k=40, bs="cr", options="discrete=TRUE")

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


def scam(bs: str) -> RGam:
    """scam's default fit with the basis `bs`: "mpi" is increasing, "micx" convex as well."""
    return RGam("scam::scam", bs=bs)


MGCV_DEFAULT = RGam()
MGCV_ADAPTIVE = RGam("mgcv::bam", k=60, bs="ad")
MGCV_ADDITIVE = RGam("mgcv::bam", k=30)
MGCV_DISCRETE = RGam("mgcv::bam", k=40, bs="cr", options="discrete=TRUE")

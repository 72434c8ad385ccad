"""One term's column, and the fit of a class to partial residuals along it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decomp.arrays import Array, Index
from decomp.bases.curve import Curve
from decomp.data.samples import Sample
from decomp.engines.base import Engine, Stage
from decomp.engines.choose import has_path_kernel, kernel_band
from decomp.losses import Squared
from decomp.models.additive.levels import Term, posed
from decomp.models.axis import Axis
from decomp.shapes.base import Shape

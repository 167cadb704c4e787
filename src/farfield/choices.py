"""Names that both settings files and command lines take. A command imports this before it answers `--help`."""

from typing import Literal

Device = Literal["auto", "cpu", "cuda"]
Norm = Literal["none", "cmn", "cvn", "cmvn"]
Decoder = Literal["greedy", "hlg", "k2"]

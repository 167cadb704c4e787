"""`farfield init`"""

from pathlib import Path
from typing import Annotated

from typer import Argument


def init(folder: Annotated[Path, Argument(metavar="DIR", help="made if it is missing")]) -> None:
    """Write the recipe's files into DIR, ready for ./run.sh on this installation.

    Files that you have edited are kept. Run it again after upgrading farfield, to renew the others.
    """
    from farfield.workspace import write_workspace

    write_workspace(folder)

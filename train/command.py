"""What the commands of a checkout share."""

import logging
import sys
from collections.abc import Callable

import typer

from rtshadow.errors import Error


def run(main: Callable[..., None], name: str) -> None:
    """Call `main` with the command line. A user's error ends in one line and status 1."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("train").setLevel(logging.INFO)
    try:
        typer.run(main)
    except (Error, OSError) as error:
        sys.exit(f"{name}: {error}")

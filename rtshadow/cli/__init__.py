"""The `rtshadow` command. Each command imports its libraries only when it runs."""

import gc
import logging
import sys

import typer

from rtshadow.cli.bench import bench
from rtshadow.cli.build import build
from rtshadow.cli.doctor import doctor
from rtshadow.cli.enhance import enhance
from rtshadow.cli.live import live
from rtshadow.errors import Error

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(live)
app.command()(enhance)
app.command()(build)
app.command()(bench)
app.command()(doctor)


@app.callback()
def _about() -> None:
    """Take unwanted shadows off faces, on your own machine."""


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("rtshadow").setLevel(logging.INFO)
    # The libraries make many lasting objects. Searching them for cycles, as they load and again at
    # the exit, would take a third of the time of a small photo.
    gc.set_threshold(50_000)
    try:
        app(prog_name="rtshadow")
    except Error as error:
        sys.exit(f"rtshadow: {error}")
    finally:
        gc.freeze()

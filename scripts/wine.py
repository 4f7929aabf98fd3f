"""Runs the tests of the library, `enhance` and `live` with the Windows wheels, under Wine.

    python -m scripts.wine [PYTEST ARGUMENTS]

Paths among the arguments replace the usual tests. Needs micromamba, which fetches a Windows Python from
conda-forge, and Debian on x86-64 with

    apt install wine wine64 binutils

Everything is kept under .cache/wine.
"""

import os
import signal
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[1]
WORK = ROOT / ".cache" / "wine"
PYTHON = WORK / "python"
VERSION = (ROOT / ".python-version").read_text("utf-8").strip()
TEST_TOOLS = ("hypothesis", "psutil", "pytest", "scikit-image")
TESTS = (
    *("tests/batch", "tests/live", "tests/media"),
    *(f"tests/test_{name}.py" for name in ("compiled", "enhancer", "errors", "files", "released")),
)
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | {
    "WINEPREFIX": str(WORK / "prefix"),
    "WINEDEBUG": "-all",
    "WINEPATH": f"Z:{PYTHON};Z:{PYTHON / 'Library' / 'bin'}",
    # Python's own C runtime before Wine's, no offer to download .NET or a browser engine, and no debugger
    # that would wait for ever after a crash.
    "WINEDLLOVERRIDES": "ucrtbase,msvcp140,vcruntime140=n,b;mscoree,mshtml,winedbg.exe=",
    "LC_ALL": "C.UTF-8",
    "RTSHADOW_PATIENCE": "300",
}


def run(*command: str | Path, given: str | None = None) -> None:
    subprocess.run(command, cwd=WORK, env=ENVIRONMENT, input=given, text=True, check=True)


def install_python() -> None:
    if (WORK / "done").exists():
        return
    conda = ("--platform", "win-64", "--channel", "conda-forge", f"python={VERSION}")
    run("micromamba", "create", "--quiet", "--yes", "--prefix", PYTHON, *conda)
    # It calls a function that Wine 8 lacks, and Python does without it.
    (PYTHON / "DLLs" / "_wmi.pyd").unlink(missing_ok=True)
    run("wine", "winecfg", "-v", "win10")
    add_random_source()
    (WORK / "done").touch()


def add_random_source() -> None:
    """Libraries written in Rust, which Typer needs, call ProcessPrng. Wine 8 has it only by an older name."""
    library = WORK / "prefix/drive_c/windows/system32/bcryptprimitives.dll"
    if not library.exists():
        (WORK / "random.def").write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        run("ld", "-m", "i386pep", "--dll", "--entry", "0", "random.def", "-o", library)


def install_packages() -> None:
    """The locked versions. With uv, markers are read as for Windows, which pip would read as for Linux."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["virtualcam"], *TEST_TOOLS]
    run(
        *(sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable),
        *("--target", PYTHON / "Lib" / "site-packages", "--only-binary", ":all:"),
        *("--python-platform", "x86_64-pc-windows-msvc", "--python-version", VERSION),
        *("--constraints", ROOT / "requirements" / "lock.txt", "--requirements", "-"),
        given="\n".join(wanted),
    )


@contextmanager
def wine_server() -> Iterator[None]:
    """Wine's server as a child of ours. Detached, it answers many times more slowly on a busy processor."""
    subprocess.run(["wineserver", "--kill"], env=ENVIRONMENT)
    with subprocess.Popen(["wineserver", "--foreground", "--persistent=20"], env=ENVIRONMENT) as server:
        try:
            yield
        finally:
            server.send_signal(signal.SIGINT)


def main() -> None:
    arguments = sys.argv[1:]
    if {"-h", "--help"} & set(arguments):
        print(__doc__)
        return
    WORK.mkdir(parents=True, exist_ok=True)
    install_python()
    install_packages()
    tests = () if any(argument.startswith("tests") for argument in arguments) else TESTS
    command = [
        "wine",
        str(PYTHON / "python.exe"),
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        *tests,
        *arguments,
    ]
    # Through pipes, since a Windows Python cannot start on a Unix file as its standard stream.
    with (
        wine_server(),
        subprocess.Popen(
            command,
            cwd=ROOT,
            env=ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as pytest,
    ):
        for line in pytest.stdout or ():
            print(line.decode(errors="replace").rstrip(), flush=True)
    sys.exit(pytest.returncode)


if __name__ == "__main__":
    main()

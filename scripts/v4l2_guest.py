"""Runs the tests that need real V4L2 devices in a QEMU guest.

    python -m scripts.v4l2_guest [--loopback-deb FILE] [PYTEST ARGUMENTS]

The guest is Debian's kernel with `vivid` (the kernel's test camera) and v4l2loopback. It has no network and
sees this machine's files read-only, so it runs this checkout with this Python. Needs Debian on x86-64 with

    apt install qemu-system-x86 cpio kmod make gcc v4l-utils ffmpeg chromium

One test needs the extra `virtualcam`. The kernel is downloaded and unpacked under .cache/, not installed.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
WORK = ROOT / ".cache" / "guest"
TREE = WORK / "tree"
#: What it takes to reach this machine's files. The tests load the video modules from there.
BOOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p")
TESTS = "tests/live/test_devices.py"
#: Settings of both the guest and the step that compiles for it.
SHARED = {
    "NUMBA_CPU_NAME": "generic",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTHONPYCACHEPREFIX": str(WORK / "bytecode"),
    "RTSHADOW_GUEST": "1",
}
INIT = """#!/busybox sh
for module in /modules/*; do /busybox insmod $module; done
/busybox mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host
for pair in proc:proc sysfs:sys devtmpfs:dev tmpfs:run; do
    /busybox mount -t ${{pair%:*}} none /host/${{pair#*:}}
done
/busybox mkdir /host/dev/shm
/busybox ip link set lo up
/busybox chroot /host /bin/sh -c {command}
echo "guest exit status $?"
/busybox poweroff -f
"""


def run(*command: str | Path, cwd: Path = WORK, given: str | None = None) -> str:
    return subprocess.run(command, cwd=cwd, input=given, text=True, check=True, stdout=subprocess.PIPE).stdout


def dependencies(package: str) -> list[str]:
    return re.findall(
        r"Depends: (linux-(?:image|headers|kbuild|base|binary|modules)\S*)",
        run("apt-cache", "depends", package),
    )


def unpack_kernel() -> str:
    """Returns the kernel's release."""
    if not (TREE / "done").exists():
        headers = dependencies("linux-headers-amd64")
        wanted = [*dependencies("linux-image-amd64"), *headers, *dependencies(headers[0])]
        run("apt-get", "download", *wanted, "busybox-static", "v4l2loopback-dkms")
        for deb in WORK.glob("*.deb"):
            run("dpkg", "-x", deb, TREE)
        for makefile in TREE.glob("usr/src/linux-headers-*-amd64/Makefile"):
            makefile.write_text(makefile.read_text().replace("/usr/src", f"{TREE}/usr/src"))
        (TREE / "done").touch()
    return next(TREE.glob("boot/vmlinuz-*")).name.removeprefix("vmlinuz-")


def build_loopback(release: str, deb: Path) -> None:
    folder = WORK / deb.stem
    if not any(folder.glob("usr/src/*/v4l2loopback.ko")):
        run("dpkg", "-x", deb, folder)
        headers = TREE / f"usr/src/linux-headers-{release}"
        run(
            "make",
            "-C",
            headers,
            f"M={next(folder.glob('usr/src/*'))}",
            "CONFIG_DEBUG_INFO_BTF_MODULES=",
            "modules",
        )
    shutil.copy(next(folder.glob("usr/src/*/v4l2loopback.ko")), TREE / "lib/modules" / release)
    run("depmod", "-b", TREE, release)


def compile_ahead() -> Path:
    """Compiles the Python modules and the pixel kernels, and returns the kernels' cache.

    Here it takes seconds, and in an emulated guest minutes.
    """
    settings = (*(f"{k}={v}" for k, v in SHARED.items()), f"NUMBA_CACHE_DIR={WORK / 'numba'}")
    program = (
        "import playwright.sync_api, pytest, rtshadow.cli, rtshadow.live.run;"
        "import rtshadow.media.camera.picture as picture; picture.warm_up(); "
        f"rtshadow.Enhancer(device='cpu', brighten=1).warm_up(); pytest.main(['--collect-only', '{TESTS}'])"
    )
    run("env", "-u", "PYTHONDONTWRITEBYTECODE", *settings, sys.executable, "-c", program, cwd=ROOT)
    return WORK / "numba"


def build_initramfs(release: str, command: str) -> Path:
    folder = WORK / "initramfs"
    shutil.rmtree(folder, ignore_errors=True)
    for name in ("modules", "host"):
        (folder / name).mkdir(parents=True)
    shutil.copy(next(TREE.glob("**/bin/busybox")), folder)
    listing = run("modprobe", "-d", TREE, "-S", release, "--show-depends", "-a", *BOOT_MODULES)
    for index, module in enumerate(dict.fromkeys(re.findall(r"insmod (\S+)", listing))):
        shutil.copy(module, folder / "modules" / f"{index:02}-{Path(module).name}")
    (folder / "init").write_text(INIT.format(command=shlex.quote(command)))
    (folder / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(folder)) for path in sorted(folder.rglob("*")))
    run("cpio", "--quiet", "-o", "-H", "newc", "-F", WORK / "initramfs.cpio", cwd=folder, given=names)
    return WORK / "initramfs.cpio"


def boot(release: str, initramfs: Path, accelerator: str) -> int:
    """Returns the tests' exit status."""
    command = [
        *("qemu-system-x86_64", "-accel", accelerator, "-cpu", "max", "-m", "3G", "-nic", "none"),
        *("-display", "none", "-serial", "stdio", "-no-reboot"),
        *("-kernel", f"{TREE}/boot/vmlinuz-{release}", "-initrd", str(initramfs)),
        *("-append", "console=ttyS0 quiet panic=-1 mitigations=off"),
        *("-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"),
    ]
    status = 1
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, errors="replace"
    ) as guest:
        for line in guest.stdout or ():
            print(line, end="", flush=True)
            if match := re.match(r"guest exit status (\d+)", line):
                status = int(match[1])
    return status


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--loopback-deb", type=Path, help="another version of the package v4l2loopback-dkms")
    parser.add_argument("--accel", default="tcg", help="'kvm' is much faster where it works (default: tcg)")
    args, pytest_args = parser.parse_known_args()
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    WORK.mkdir(parents=True, exist_ok=True)
    release = unpack_kernel()
    build_loopback(release, (args.loopback_deb or next(WORK.glob("v4l2loopback-dkms*.deb"))).resolve())
    settings = SHARED | {
        "PATH": os.environ["PATH"],
        "HOME": "/run",
        "RTSHADOW_PATIENCE": "300",
        "TMPDIR": "/run",
        "MODPROBE_OPTIONS": f"-d {TREE}",
        "NUMBA_CACHE_DIR": "/run/numba",
    }
    tests = [sys.executable, "-m", "pytest", "-v", "--color=no", "-p", "no:cacheprovider"]
    tests += [] if any(argument.startswith("tests") for argument in pytest_args) else [TESTS]
    command = shlex.join(
        ["env", "-C", str(ROOT), *(f"{k}={v}" for k, v in settings.items()), *tests, *pytest_args]
    )
    command = f"cp -r {shlex.quote(str(compile_ahead()))} /run/numba && {command}"
    sys.exit(boot(release, build_initramfs(release, command), args.accel))


if __name__ == "__main__":
    main()

import json

from tests.backends.drivers import driver, run

#: Keeps the machine's own camera off.
DOCTOR = """
from rtshadow.diagnostics import cameras
cameras.list_cameras = dict
from rtshadow.cli import main
main()
"""


def doctor(folder, **how):
    done = run(folder, "doctor", "--json", code=DOCTOR, **how)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["works"] else 1) and report["format"] == 1
    assert all(check["ok"] or check["fix"] for check in report["checks"])
    return report["device"], {check["name"]: check for check in report["checks"]}


def test_without_a_driver_or_cupy(tmp_path):
    device, checks = doctor(tmp_path, without=["cupy"])
    assert device == "cpu" and checks["CPU path"]["ok"] and "camera" in checks
    assert checks["device auto"]["detail"] == "takes the CPU: there is no NVIDIA driver"
    assert not checks["CuPy"]["ok"] and "pip install '.[cuda]'" in checks["CuPy"]["fix"]


def test_a_card_is_named_but_taken_only_if_it_works(tmp_path):
    driver(tmp_path, cuda=13020, sm=120)
    device, checks = doctor(tmp_path, without=["pycuda"])
    assert checks["GPU"]["detail"] == "Paper Card, compute capability 12.0, driver for CUDA 13.2"
    assert "pycuda" in checks["GPU attributes"]["detail"] and device == "cpu"


def test_a_broken_install_is_reported_as_text_and_fails(tmp_path):
    done = run(tmp_path, "doctor", without=["onnxruntime"])
    assert done.returncode == 1 and not done.stderr
    assert "NO  libraries" in done.stdout and "fix: run `pip install" in done.stdout

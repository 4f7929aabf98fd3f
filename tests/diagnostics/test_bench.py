import json

from typer.testing import CliRunner

from rtshadow.cli import app


def bench(*arguments):
    return CliRunner().invoke(app, ["bench", "--device", "cpu", "--frames", "3", *arguments])


def test_json_has_the_frame_and_the_stages_that_ran():
    report = json.loads(bench("--size", "480x640", "--json", "--soften", "0", "--fill", "0").stdout)
    assert (report["width"], report["height"], report["device"]) == (480, 640, "cpu")
    assert {"whole frame", "landmarks", "foreign network", "composite"} <= set(report["milliseconds"])
    assert "facial network" not in report["milliseconds"]


def test_the_light_on_the_person_is_timed_too():
    report = json.loads(bench("--size", "320x240", "--json", "--brighten", "1", "--warmth", "-0.5").stdout)
    assert {"person network", "relight"} <= set(report["milliseconds"])


def test_the_table_is_printed_also_when_no_face_fits():
    assert "frames a second" in bench("--size", "16x16").stdout


def test_a_wrong_size_is_a_wrong_call():
    assert bench("--size", "large").exit_code == 2

import pickle

from rtshadow.diagnostics.check import Check
from rtshadow.errors import DeviceError


def test_a_semicolon_in_the_cause_does_not_move_the_fix():
    error = DeviceError("camera 'Front; 2' is busy", "close the other program").within("live")
    assert str(error) == "live: camera 'Front; 2' is busy; close the other program"
    check = Check.failed("camera", pickle.loads(pickle.dumps(error)))
    assert (check.detail, check.fix) == ("live: camera 'Front; 2' is busy", "close the other program")

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def ordinary_priority():
    """Some tests open SVT-AV1 themselves. Its real-time priority would starve the later ones."""
    yield
    if hasattr(os, "sched_setscheduler"):
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


@pytest.fixture(scope="session")
def data():
    """The folder of portraits, pairs, clips and format samples."""
    folder = Path(os.environ.get("RTSHADOW_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"needs the data folder; set RTSHADOW_DATA (looked in {folder})")
    return folder


@pytest.fixture
def portrait():
    """NASA's public-domain portrait of Eileen Collins, 512×512 RGB. Her face is around (225, 120)."""
    return cv2.cvtColor(cv2.imread(str(Path(__file__).with_name("portrait.png"))), cv2.COLOR_BGR2RGB)


@pytest.fixture
def shadowed(portrait):
    """The portrait with a band of shade across the face."""
    mask = cv2.line(np.zeros((512, 512), np.float32), (150, 50), (300, 190), 1.0, 34)
    shade = 1 - cv2.GaussianBlur(mask, (0, 0), 2)[..., None] * np.float32([0.5, 0.48, 0.44])
    return (portrait * shade).round().astype(np.uint8)

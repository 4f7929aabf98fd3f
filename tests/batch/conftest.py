import cv2
import numpy as np
import pytest

from rtshadow.batch.plan import make_plan
from rtshadow.batch.run import Batch
from rtshadow.correction import Correction
from rtshadow.pipeline.geometry import Box


class Scene:
    """A portrait with a known shadow, and a stand-in for the enhancer that divides that shadow out.

    So these tests hold the files to account, however good the weights are. No turn or flip of the picture
    looks like another, and the head is off centre.
    """

    device = "cpu"
    box = Box(72, 64, 96)
    rect = x0, y0, x1, y1 = 24, 16, 120, 112

    def __init__(self, portrait):
        self.clean = cv2.resize(portrait[:288, 80:464], (192, 144), interpolation=cv2.INTER_AREA)
        mask = cv2.line(np.zeros((144, 192), np.float32), (52, 40), (92, 84), 1.0, 18)
        self.shade = 1 - cv2.GaussianBlur(mask, (0, 0), 2)[..., None] * np.float32([0.5, 0.48, 0.44])
        self.shadowed = (self.clean * self.shade).round().astype(np.uint8)
        self.outside = np.ones((144, 192), bool)
        self.outside[self.y0 : self.y1, self.x0 : self.x1] = False
        self.has_face = True
        self.seen, self.times, self.resets = [], [], []

    def analyse_still(self, picture):
        self.seen.append(np.array(picture[:, :]))
        scale = 1 / self.shade[self.y0 : self.y1, self.x0 : self.x1] - 1
        change = np.concatenate([scale, 0 * scale], axis=2).transpose(2, 0, 1).copy()
        return [Correction(self.box, change, self.box.rect(picture.shape))] * self.has_face

    def analyse(self, picture, timestamp):
        self.times.append(timestamp)
        return self.analyse_still(picture)

    def reset(self):
        self.resets.append(len(self.times))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def run(self, *inputs, output=None, **settings):
        batch = Batch(make_plan(list(inputs), output and str(output)), lambda **_: self, **settings)
        batch.run()
        return batch.results

    def enhance(self, source, suffix=None, **settings):
        """One file that has to succeed: its output. `self.notices` are its notices."""
        target = source.with_name("out" + (suffix or source.suffix))
        (result,) = self.run(source, output=target, overwrite=True, **settings)
        assert result.failure is None
        self.notices = result.notices
        return target

    def error(self, picture, reference=None):
        """RMS distance, in levels of 255, from the clean picture where the shadow fell."""
        difference = np.asarray(picture, float) - (self.clean if reference is None else reference)
        return np.sqrt(np.mean(difference[self.shade[..., 0] < 0.9] ** 2))


@pytest.fixture
def scene(portrait):
    return Scene(portrait)


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Keeps the records of finished outputs out of the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    for name in ("XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(folder))
    return folder

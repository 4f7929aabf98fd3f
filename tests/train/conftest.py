import shutil

import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")


@pytest.fixture(autouse=True)
def eager():
    with torch.compiler.set_stance("force_eager"):
        yield


@pytest.fixture(scope="session")
def faces(data, tmp_path_factory):
    """Six portraits with no labels, a broken file and a picture with no face."""
    folder = tmp_path_factory.mktemp("faces")
    for path in [
        *sorted((data / "faces" / "london").glob("*.jpg"))[:12:2],
        data / "formats/pillow/flower.jpg",
    ]:
        shutil.copyfile(path, folder / path.name)
    (folder / "broken.jpg").write_bytes(b"\xff\xd8\xff broken")
    return folder


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def vgg():
    from rtshadow.errors import InputError
    from train.perceptual import Lpips

    try:
        Lpips()
    except InputError as error:
        pytest.skip(f"needs VGG-16 and LPIPS's weights: {error}")


@pytest.fixture
def train(faces, cache, monkeypatch):
    """Runs four steps of a recipe, and returns the checkpoint."""
    from train import loop
    from train.checkpoint import Checkpoint
    from train.synthesis.assets import Assets

    monkeypatch.setattr(Assets, "count", lambda self, for_training: 8)
    monkeypatch.setattr(loop, "CACHE", cache)

    def run(run, recipe="live-foreign", folder=faces, start=None, parts="live", **changes):
        options = {
            name: value for name, value in ({"steps": 4, "batch": 2} | changes).items() if value is not None
        }
        loop.train(recipe, options, run, [folder], start, parts, save_every=2)
        return Checkpoint.load(run)

    return run

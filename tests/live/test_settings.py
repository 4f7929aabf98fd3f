import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from rtshadow.errors import InputError
from rtshadow.live.settings import load_pause, load_settings, save_pause, save_settings, view_token

posix = pytest.mark.skipif(os.name != "posix", reason="file modes")


def write(config, data):
    config.mkdir(exist_ok=True)
    (config / "settings.json").write_bytes(data)


def test_changes_are_merged_and_carry_a_version(config):
    assert load_settings() == {} and not config.exists()
    save_settings({"remove": 0.5, "camera": 'Büro "2" 📷'})
    save_settings({"fill": 0})
    assert load_settings() == {"remove": 0.5, "camera": 'Büro "2" 📷', "fill": 0}
    assert json.loads((config / "settings.json").read_bytes())["version"] == 1
    assert [path.name for path in config.iterdir() if path.suffix != ".lock"] == ["settings.json"]


def test_copies_that_share_the_folder_agree_on_the_token_and_lose_no_change():
    changes = [{"remove": 0.1}, {"soften": 0.2}, {"fill": 0.3}, {"camera": "Desk"}]
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: view_token(), changes))) == 1
        list(pool.map(save_settings, changes))
    assert load_settings() == {"remove": 0.1, "soften": 0.2, "fill": 0.3, "camera": "Desk"}


def test_a_level_is_changed_for_its_own_camera_only():
    save_settings({"levels": {"Desk": 40, "Laptop": 50, "Phone": 60}})
    save_settings({"levels": {"Desk": 45.5, "Phone": None}})
    assert load_settings() == {"levels": {"Desk": 45.5, "Laptop": 50}}


def test_each_source_has_a_pause_of_its_own():
    save_pause(None, True)
    save_pause("/dev/video2", True)
    save_pause("/dev/video2", False)
    assert load_pause(None) and not load_pause("/dev/video2") and not load_pause("demo")


def test_a_file_saved_by_notepad_is_read(config):
    write(config, b'\xef\xbb\xbf{\r\n"soften": 1\r\n}')
    assert load_settings() == {"soften": 1}


@pytest.mark.parametrize(
    ("third_line", "words"),
    [
        (b'"fill" 0.2', "not JSON"),
        (b'"fill": 0,2', "not JSON"),
        (b'"fill": 7', "from 0 to 1"),
        (b'"fill": NaN', "from 0 to 1"),
        (b'"fill": 1' + b"0" * 5000, "from 0 to 1"),
        (b'"fill": true', "must be a number"),
        (b'"fill": "0.2"', "must be a number"),
        (b'"fil": 0.2', "unknown setting 'fil'"),
        (b'"remove": 0.2', "stands twice"),
        (b'"camera": 0', "a name in quotes"),
        (b'"camera": "B\xfcro"', "not UTF-8"),
        (b'"warmth": -1.5', "from -1 to 1"),
        (b'"hold_brightness": "yes"', "true or false"),
        (b'"levels": 55', "cameras and numbers"),
        (b'"levels": {"Desk": 101}', "'Desk' must be a number from 0 to 100"),
        (b'"levels": {"Desk": true}', "'Desk' must be a number from 0 to 100"),
        (b'"levels": {"Desk": 1, "Desk": 2}', "'Desk' stands twice"),
        (b'"version": 2', "version 1 only"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_named_with_its_line_and_left_alone(config, third_line, words):
    data = b'{\n"remove": 1,\n' + third_line + b"\n}"
    write(config, data)
    for use in (load_settings, lambda: save_settings({"soften": 0})):
        with pytest.raises(InputError, match=words) as caught:
            use()
        assert str(caught.value).startswith(f"{config / 'settings.json'}, line 3: ")
    assert (config / "settings.json").read_bytes() == data


@pytest.mark.parametrize("data", [b"", b"[]", b"3"])
def test_a_file_without_settings_is_refused(config, data):
    write(config, data)
    with pytest.raises(InputError, match="line 1"):
        load_settings()


@posix
def test_the_view_token_lasts_and_is_its_owners_alone(config):
    token, path = view_token(), config / "view-token"
    assert (path.stat().st_mode & 0o777, config.stat().st_mode & 0o777) == (0o600, 0o700)
    path.chmod(0o644)
    assert view_token() == token and path.stat().st_mode & 0o777 == 0o600


def test_an_emptied_token_file_opens_nothing(config):
    old = view_token()
    (config / "view-token").write_text("\n")
    assert len(view_token()) >= 32 and view_token() != old

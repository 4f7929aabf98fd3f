"""FFmpeg's programs and ExifTool, which make and read files independently of rtshadow."""

import json
import shutil
import subprocess

import numpy as np
import pytest

needs_tools = pytest.mark.skipif(
    not all(map(shutil.which, ("ffmpeg", "ffprobe", "exiftool"))), reason="needs ffmpeg, ffprobe and exiftool"
)
PICTURE = "-f lavfi -i testsrc=size=192x144:rate=10"
TONE = "-f lavfi -i sine=440:sample_rate=48000"


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout


def ffmpeg(options, target, source=None, before=""):
    inputs = [*before.split(), "-i", source] if source else []
    run("ffmpeg", "-nostdin", "-v", "error", "-y", *inputs, *options.split(), target)
    return target


def probe(path, *options):
    return json.loads(run("ffprobe", "-v", "quiet", "-of", "json", "-show_streams", *options, path))


def sound(path, *options):
    """What a player plays, as mono samples at 48 kHz."""
    data = run("ffmpeg", "-nostdin", *options, "-i", path, "-ac", 1, "-ar", 48000, "-f", "f32le", "-")
    return np.frombuffer(data, np.float32)


def set_tags(path, *tags):
    run("exiftool", "-q", "-overwrite_original", *(f"-{tag}" for tag in tags), path)
    return path


def read_tags(*paths):
    """For each file, its tags as {"GROUP:Name": value}."""
    done = subprocess.run(["exiftool", "-j", "-G1", "-a", "-n", "-e", *paths], capture_output=True)
    return json.loads(done.stdout)

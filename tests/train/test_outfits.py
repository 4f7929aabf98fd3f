"""The labels of portraits, and the things drawn on them."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rtshadow
from rtshadow.pipeline.geometry import Box
from train.data import parts
from train.data.portraits import SIDE
from train.outfits import bank, hats, things
from train.outfits.pose import Pose
from train.recipes import SYNTHESES

SEEDS = st.integers(0, 9999)


@pytest.fixture(scope="module")
def records(faces, cache):
    return SYNTHESES["sun"].load([faces], cache)


def at(mask, points):
    return mask[tuple(points[..., 1::-1].astype(int).T)]


def test_portraits_with_no_label_file_are_labelled_by_the_shipped_network(records):
    for record in records:
        labels, (nose, chin) = record["parts"][0], record["landmarks"][[1, 152]]
        assert at(labels, nose) == parts.FACE and labels[0, 0] == parts.OTHER and chin[1] < SIDE
        assert not record["shadowed"] and record["cover"][parts.HAT] < parts.WORN_HAT


@given(st.integers(20, 180), st.integers(20, 80), st.sampled_from([1, 2, 4]))
def test_labels_are_cropped_with_their_picture(tmp_path_factory, x, y, scale):
    labels, path = np.zeros((100, 200), np.uint8), tmp_path_factory.getbasetemp() / "labels.png"
    labels[y:, x:] = parts.HAT
    cv2.imwrite(str(path), labels)
    crop = parts.read(path, (100 * scale, 200 * scale, 3), Box(x * scale, y * scale, 16 * scale), 32)
    assert (crop[16:, 16:] == parts.HAT).all() and (crop == parts.HAT).mean() == 0.25


def test_a_label_file_with_other_values_is_named(tmp_path):
    cv2.imwrite(str(tmp_path / "labels.png"), np.full((8, 8), 100, np.uint8))
    with pytest.raises(rtshadow.Error, match=r"labels\.png must be"):
        parts.read(tmp_path / "labels.png", (8, 8, 3), Box(4, 4, 8), 8)


@given(st.integers(0, 5), st.floats(-0.6, 0.6))
def test_the_pose_finds_the_mouth_of_a_turned_head(records, number, angle):
    cos, sin = np.cos(angle), np.sin(angle)
    landmarks = records[number]["landmarks"] @ [[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]]
    pose = Pose.of(landmarks)
    assert np.linalg.norm(pose.at((0, -5, 7.5))[:2] - landmarks[13, :2]) < 1.5 * pose.centimetre


@settings(max_examples=25)
@given(st.integers(0, 5), SEEDS)
def test_a_hat_sits_above_the_mouth_and_sunglasses_on_the_eyes(records, number, seed):
    record, rng = records[number], np.random.default_rng(seed)
    landmarks, pose = record["landmarks"], Pose.of(record["landmarks"])
    hat = np.max(
        [one.alpha for one in hats.hat(rng, pose, record["person"][0] / 255, record["face"][0] / 255)], 0
    )
    assert hat.mean() > 0.02 and at(hat, landmarks[17]) == 0
    assert at(things.sunglasses(rng, pose)[0].alpha, landmarks[[145, 374]]).min() > 0.5


def test_an_outfit_is_labelled_where_it_changes_the_portrait(records):
    for outfit in bank.load(records):
        record = records[outfit["portrait"]]
        changed = np.abs(outfit["rgb"].astype(int) - record["rgb"]).max(0) > 30
        inner = cv2.erode(changed.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
        assert changed.any() and not (outfit["parts"][0][inner] == parts.FACE).any()

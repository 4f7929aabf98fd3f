import logging
from datetime import timedelta

import cv2
import numpy as np
import pytest

import rtshadow

FACE = np.s_[75:170, 180:270]
REMOVE = {"soften": 0, "fill": 0, "device": "cpu"}


def error(one, other):
    return np.abs(one.astype(float) - other).mean()


def test_a_cast_shadow_mostly_goes(portrait, shadowed):
    assert error(rtshadow.enhance(shadowed, **REMOVE)[FACE], portrait[FACE]) < 0.4 * error(
        shadowed[FACE], portrait[FACE]
    )


def test_a_face_without_a_shadow_is_left_alone(portrait):
    assert error(rtshadow.enhance(portrait, **REMOVE)[FACE], portrait[FACE]) < 1.5


def test_a_dark_cap_stays_while_the_shadow_under_it_goes(portrait):
    capped = cv2.ellipse(portrait.copy(), (226, 86), (58, 55), 0, 180, 360, (28, 30, 38), -1, cv2.LINE_AA)
    shade = np.interp(np.arange(512), [85, 86, 116, 122], [1, 0.45, 0.45, 1])[:, None, None]
    shaded = capped.copy()
    shaded[:, 178:274] = (capped * shade)[:, 178:274]
    out, cap, eyes = rtshadow.enhance(shaded), np.s_[50:80, 195:257], np.s_[92:114, 192:260]
    assert error(out[cap], capped[cap]) < 1
    assert error(out[eyes], capped[eyes]) < 0.5 * error(shaded[eyes], capped[eyes])


@pytest.mark.parametrize("level", [25, 240])
def test_a_cup_before_the_chin_changes_neither_itself_nor_the_face(portrait, level):
    held = cv2.rectangle(portrait.copy(), (200, 150), (248, 220), (level,) * 3, -1)
    out, cup, face = rtshadow.enhance(held), np.s_[156:214, 206:242], np.s_[75:144, 185:265]
    assert error(out[cup], held[cup]) < 1 and error(out[face], rtshadow.enhance(portrait)[face]) < 3


@pytest.mark.parametrize("knobs", [{}, {"soften": 1, "fill": 1, "brighten": 2}])
def test_a_grey_picture_stays_grey(shadowed, knobs):
    grey = shadowed[..., [1, 1, 1]]
    out = rtshadow.enhance(grey, **knobs)
    assert error(out[FACE], grey[FACE]) > 5 and np.ptp(out, axis=2).max() <= 1


def test_a_still_stream_does_not_creep_after_its_first_frames(shadowed):
    with rtshadow.Enhancer() as enhancer:
        outs = [enhancer.process(shadowed)[FACE] for _ in range(40)]
    assert error(outs[8], outs[-1]) < 0.1


def test_the_input_and_everything_outside_the_head_stay_as_they_are(shadowed):
    before = shadowed.copy()
    out = rtshadow.enhance(shadowed, soften=1, fill=1)
    assert np.array_equal(shadowed, before)
    assert np.array_equal(out[230:], before[230:]) and np.array_equal(out[:, 330:], before[:, 330:])


def test_all_knobs_at_zero_change_nothing(shadowed):
    with rtshadow.Enhancer(remove=0, soften=0, fill=0) as enhancer:
        assert np.array_equal(enhancer.process(shadowed), shadowed)
        assert len(enhancer.last_faces) == 1
        enhancer.remove = 1
        assert not np.array_equal(enhancer.process(shadowed), shadowed)


@pytest.mark.parametrize("knob", ["remove", "soften", "fill", "brighten"])
def test_each_knob_lifts_the_shade_step_by_step(portrait, shadowed, knob):
    side_lit = (portrait * np.interp(np.arange(512), [215, 240], [1, 0.35])[:, None]).astype(np.uint8)
    picture, off = shadowed if knob == "remove" else side_lit, {"remove": 0, "soften": 0, "fill": 0}
    shade = [
        rtshadow.enhance(picture, **off | {knob: value})[110:150, 235:260].mean()
        for value in (0, 0.3, 0.6, 1)
    ]
    assert np.diff(shade).min() > 0


def test_no_face_is_unchanged_with_a_notice(portrait, caplog):
    with caplog.at_level(logging.WARNING):
        assert np.array_equal(rtshadow.enhance(portrait[300:]), portrait[300:])
    assert "no face" in caplog.text


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 900, 3), (900, 1, 3)])
def test_odd_sizes_pass_through(shape):
    picture = np.full(shape, 90, np.uint8)
    with rtshadow.Enhancer() as enhancer:
        assert np.array_equal(enhancer.process(picture), rtshadow.enhance(picture))


def test_depth_layout_and_out_give_the_same_picture(shadowed):
    plain = rtshadow.enhance(shadowed)
    assert error(rtshadow.enhance(shadowed.astype(np.uint16) * 257) / 257, plain) < 0.1
    bgr = shadowed[..., ::-1].copy()
    assert error(rtshadow.enhance(bgr[..., ::-1]), plain) < 0.01
    rtshadow.enhance(bgr[..., ::-1], out=bgr[..., ::-1])
    assert error(bgr[..., ::-1], plain) < 0.01


def test_faces_limits_to_the_largest(shadowed):
    small = cv2.copyMakeBorder(cv2.resize(shadowed, (384, 384)), 0, 128, 0, 0, cv2.BORDER_CONSTANT)
    both = np.hstack([small, shadowed])
    changed = [(rtshadow.enhance(both, faces=faces) != both).any((0, 2)) for faces in (None, 1)]
    assert [(columns[:384].any(), columns[384:].any()) for columns in changed] == [
        (True, True),
        (False, True),
    ]


def test_small_faces_are_found_anywhere_in_a_large_photo(portrait):
    photo = np.full((2000, 3000, 3), 120, np.uint8)
    for x, y in np.ndindex(6, 4):
        photo[y * 470 + 17 * x :, x * 490 + 23 * y :][:200, :200] = cv2.resize(
            portrait, (200, 200), None, 0, 0, cv2.INTER_AREA
        )
    with rtshadow.Enhancer() as enhancer:
        assert len(enhancer.analyse_still(photo)) == 24
        assert max(face.box.size for face in enhancer.last_faces) < 46


def test_a_stream_follows_a_moving_face(portrait, shadowed):
    with rtshadow.Enhancer(**REMOVE) as enhancer:
        for index in range(20):
            out = np.roll(enhancer.process(np.roll(shadowed, 5 * index, 1), index / 30), -5 * index, 1)
            assert error(out[FACE], portrait[FACE]) < 0.5 * error(shadowed[FACE], portrait[FACE])


def test_a_stream_follows_a_moving_face_through_dropped_frames(portrait, shadowed):
    with rtshadow.Enhancer(**REMOVE) as enhancer:
        for index in [*range(8), 13, 14, 15, 20, 21]:
            out = np.roll(enhancer.process(np.roll(shadowed, 10 * index, 1), index / 30), -10 * index, 1)
            assert len(enhancer.last_faces) == 1
            assert error(out[FACE], portrait[FACE]) < 0.5 * error(shadowed[FACE], portrait[FACE])
            assert abs(enhancer.last_faces[0].box.x - 10 * index - 225) < 8


def test_a_face_that_returns_fades_in(shadowed):
    with rtshadow.Enhancer(**REMOVE) as enhancer:
        whole, empty = error(enhancer.process(shadowed), shadowed), np.full_like(shadowed, 99)
        outs = [enhancer.process(empty) for _ in range(20)]
        assert np.array_equal(outs[-1], empty) and not enhancer.last_faces
        shares = [error(enhancer.process(shadowed), shadowed) / whole for _ in range(20)]
    assert shares[0] < 0.2 and shares[-1] > 0.85 and np.diff(shares).max() < 0.25


@pytest.mark.parametrize("others", [0, 1])
def test_nothing_is_painted_on_what_takes_a_lost_faces_place(shadowed, others):
    wall = np.full_like(shadowed, 200)
    wall[:, 225:] = 90
    with rtshadow.Enhancer(brighten=1) as enhancer:
        # Only after the second frame is the face known to be gone.
        outs = [
            enhancer.process(np.hstack([one] + [shadowed] * others)) for one in (shadowed, wall, 255 - wall)
        ]
        assert len(enhancer.last_faces) == others
    assert np.array_equal(outs[-1][:, :512], 255 - wall)


def test_timestamps_that_jump_or_repeat_and_a_new_size_are_borne(shadowed):
    with rtshadow.Enhancer() as enhancer:
        for index, seconds in enumerate([5, 5, 1e9, -3, float("nan"), None, 0]):
            frame = shadowed[: 400 if index > 3 else 512]
            assert error(enhancer.process(frame, seconds)[FACE], frame[FACE]) > 5


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda p: rtshadow.enhance(p[..., 0]), "height × width × 3"),
        (lambda p: rtshadow.Enhancer().analyse_still(p[..., :1]), "height × width × 3"),
        (lambda p: [e := rtshadow.Enhancer(), e.close(), e.process(p)], "is closed"),
        (lambda p: rtshadow.enhance(p / 255), "uint8 or uint16"),
        (lambda p: rtshadow.enhance("photo.jpg"), "not str"),
        (lambda p: rtshadow.enhance(p, out=p[1:]), "out must be"),
        (lambda p: rtshadow.enhance(p, remove=2), "remove must be"),
        (lambda p: rtshadow.enhance(p, fill=float("nan")), "fill must be"),
        (lambda p: rtshadow.enhance(p, warmth=-1.1), "warmth must be a number from -1 to 1"),
        (lambda p: rtshadow.enhance(p, brighten=-0.1), "brighten must be a number from 0 to 2"),
        (lambda p: rtshadow.enhance(p, faces=0), "faces must be"),
        (lambda p: rtshadow.enhance(p, device="tpu"), "device must be"),
        (lambda p: rtshadow.enhance(p, model="nowhere"), "no model at nowhere"),
        (lambda p: rtshadow.enhance(p, model=None), "model must be"),
        (lambda p: rtshadow.Enhancer(model=3), "model must be"),
        (lambda p: rtshadow.enhance(p, sofen=1), "unknown keyword 'sofen'"),
        (lambda p: rtshadow.Enhancer(strength=1), "unknown keyword 'strength'"),
        (lambda p: rtshadow.Enhancer(device=lambda model: None), "device must be"),
        (lambda p: rtshadow.Enhancer().process(p, "0.5"), "timestamp must be"),
        (lambda p: rtshadow.Enhancer().process(p, p), "timestamp must be"),
        (lambda p: rtshadow.Enhancer().analyse(p, timedelta(0)), "timestamp must be"),
        (lambda p: rtshadow.Enhancer().analyse(None), "not NoneType"),
        (lambda p: rtshadow.Enhancer().analyse(p.tolist()), "not list"),
        (lambda p: rtshadow.Enhancer().analyse(p[..., 0]), "height × width × 3"),
        (lambda p: rtshadow.Enhancer().analyse_still("photo.jpg"), "not str"),
        (lambda p: rtshadow.Enhancer().analyse_still(p[:0]), "height × width × 3"),
        (lambda p: rtshadow.Enhancer().analyse_still(p.astype(int)), "uint8, uint16 or float32"),
        (lambda p: rtshadow.Enhancer().analyse_still(p)[0].apply(np.broadcast_to(p, p.shape)), "writable"),
    ],
)
def test_a_wrong_call_names_its_cause(portrait, call, cause):
    with pytest.raises(rtshadow.Error, match=cause):
        call(portrait)

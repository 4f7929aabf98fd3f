import numpy as np
import pytest

from rtshadow.face.mesh import Face
from rtshadow.face.tracker import Track, Tracker
from rtshadow.pipeline.geometry import Box


def face(x, size):
    return Face(np.zeros((468, 3)), Box(x, 300, size))


USER, PICTURE = face(600, 300), face(150, 100)


def play(tracker, seconds, scene):
    """Run `scene(time)`, the faces in view, past the tracker. Returns the first track's opacities."""
    opacities = []
    for time in np.arange(0, seconds, 1 / 30):
        faces = sorted(scene(time), key=lambda one: -one.box.size)
        for track in tracker.tracks:
            track.update(next((one for one in faces if track.box.holds(one.box, 0.3)), None), 1 / 30)
        tracker.advance(1 / 30)
        tracker.offer([one for one in faces if all(t.face is not one for t in tracker.seen)], 0.0)
        opacities += [track.opacity for track in tracker.tracks[:1]]
    return opacities


def treated(tracker):
    return [round(track.box.x) for track in tracker.tracks if track.opacity]


def test_a_face_fades_in_and_out_and_back():
    tracker = Tracker(1)
    opacities = play(tracker, 3, lambda time: [] if 1 < time < 2 else [USER])
    assert [opacities[frame] for frame in (0, 29, 59, 89)] == [0, 1, 0, 1]
    assert np.abs(np.diff(opacities)).max() < 0.15


def test_the_landmarks_ignore_the_meshs_jitter_and_follow_a_turn():
    rng, track = np.random.default_rng(0), Track(USER, 1.0)

    def see(shift):
        track.update(Face(rng.normal(shift, 1.5, (468, 3)), USER.box), 1 / 30)
        return track.points

    settled = [see(0) for _ in range(20)][5:]
    assert np.ptp(settled, axis=0).max() == 0
    assert abs((see(20) - settled[0]).mean() - 20) < 0.5


def test_a_larger_face_walking_past_does_not_take_the_effect():
    tracker = Tracker(1)
    play(tracker, 1, lambda time: [USER])
    assert min(play(tracker, 4, lambda time: [USER, face(1000 + 250 * time, 500)])) == 1
    assert treated(tracker) == [600]


def test_a_portrait_on_the_wall_does_not_take_it_while_the_user_is_away():
    tracker = Tracker(1)
    play(tracker, 1, lambda time: [USER, PICTURE])
    play(tracker, 20, lambda time: [PICTURE])
    assert treated(tracker) == []
    play(tracker, 1, lambda time: [USER, PICTURE])
    assert treated(tracker) == [600]


def test_the_user_takes_it_from_a_portrait_that_was_there_first():
    tracker = Tracker(1)
    play(tracker, 1, lambda time: [PICTURE])
    play(tracker, 4, lambda time: [USER, PICTURE])
    assert treated(tracker) == [600]


def test_a_briefly_hidden_face_keeps_its_place():
    tracker, other = Tracker(1), face(1400, 280)
    play(tracker, 1, lambda time: [USER])
    play(tracker, 3, lambda time: [other] if time < 2 else [USER, other])
    assert treated(tracker) == [600]


def test_a_neighbour_does_not_take_it_while_a_hand_hides_the_user():
    tracker, neighbour = Tracker(1), face(950, 260)
    play(tracker, 4, lambda time: [neighbour] if 1 < time < 2 else [USER, neighbour])
    assert treated(tracker) == [600]


def test_somebody_who_leans_in_does_not_take_it_from_a_user_who_has_moved():
    tracker = Tracker(1)
    play(tracker, 1, lambda time: [face(540 + 60 * time, 300)])
    assert min(play(tracker, 8, lambda time: [USER, face(1300, 500)])) == 1


def test_a_motionless_user_gets_it_back_from_somebody_who_leaned_in():
    tracker = Tracker(1)
    play(tracker, 22, lambda time: [USER, face(1300, 500)] if 1 < time < 20 else [USER])
    assert treated(tracker) == [600]


def test_a_small_face_that_moves_is_not_taken_for_a_portrait():
    tracker = Tracker(1)
    play(tracker, 1, lambda time: [USER, PICTURE])
    play(tracker, 5, lambda time: [face(150 + 20 * np.sin(time), 100)])
    assert len(treated(tracker)) == 1


def test_two_tracks_on_one_face_become_one():
    tracker = Tracker(None)
    play(tracker, 4, lambda time: [USER, face(1000 - 200 * time, 290)] if time < 2 else [USER])
    assert len(treated(tracker)) == 1


def test_the_crop_settles_at_once_ignores_jitter_and_follows_a_move():
    tracker, rng = Tracker(1), np.random.default_rng(0)
    play(tracker, 0.2, lambda time: [face(600, min(275 + 300 * time, 300))])
    (track,) = tracker.tracks
    play(tracker, 2, lambda time: [face(600 + rng.uniform(-1.5, 1.5), 300 + rng.uniform(-2, 2))])
    assert track.box == USER.box
    play(tracker, 1, lambda time: [face(600 + 90 * time, 300)])
    assert abs(track.box.x - 690) < 0.03 * 300


def test_dropped_frames_do_not_mislead_the_prediction():
    track, time = Track(face(0, 300), 1.0), 0.0
    for index, frames in enumerate([1] * 8 + [4, 1, 1, 3, 1, 5, 1]):
        time += frames / 30
        track.predict(frames / 30)
        if index >= 8:
            assert track.view.x == pytest.approx(600 * time, abs=1) == track.box.x
        track.update(face(600 * time, 300), frames / 30)


def test_two_timestamps_close_together_do_not_throw_the_crop_off():
    track = Track(face(0, 300), 1.0)
    for x, elapsed in [(10, 1 / 30), (20, 1 / 30), (30, 1 / 30), (40, 1e-4)]:
        track.update(face(x, 300), elapsed)
    track.predict(1 / 30)
    assert 45 < track.view.x < 65

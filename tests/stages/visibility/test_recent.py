import numpy as np

from railsight.stages.visibility.recent import RecentlyShown

ALL, NONE = np.ones((40, 14), bool), np.zeros((40, 14), bool)


def after(*frames, run_m=2.0):
    recent = RecentlyShown(1.4)
    return [recent.update(shown, run_m, 0.1) for shown in frames][-1]


def test_what_was_shown_moves_with_the_train():
    near = ALL.copy()
    near[20:] = False
    assert after(near, NONE).all(axis=1).sum() == 17


def test_it_shrinks_at_walking_speed():
    left = ALL.copy()
    left[:, 8:] = False
    assert after(left, NONE, NONE)[0].sum() == 6


def test_it_lasts_half_a_second():
    assert after(ALL, *[NONE] * 5)[0].all()
    assert not after(ALL, *[NONE] * 6).any()


def test_nothing_is_carried_while_the_speed_is_unknown():
    assert not after(ALL, NONE, run_m=None).any()

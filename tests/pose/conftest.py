import pytest

import facefold as ff

YAWS = [-80, -40, 0, 40, 80]


@pytest.fixture(scope="session")
def samples(head):
    return list(ff.datasets.render_pose_set(head, 14, 0, YAWS, 128))


@pytest.fixture(scope="session")
def poses(samples):
    return ff.PoseModel.train(samples)


@pytest.fixture(scope="session")
def strangers(head):
    """Unseen people, each as their samples by yaw, at the size of the training set."""
    samples = ff.datasets.render_pose_set(head, 5, 2, YAWS, 128)
    return [{yaw: next(samples) for yaw in YAWS} for _ in range(5)]


@pytest.fixture(scope="session")
def stranger(head):
    """One more, larger and also between the trained views."""
    return {sample.yaw: sample for sample in ff.datasets.render_pose_set(head, 1, 1, range(-80, 81, 20), 192)}

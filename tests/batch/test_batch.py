import multiprocessing
import pickle
import signal
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import facefold as ff
from facefold.batch import in_order, map_with_model, one_ahead
from tests.batch import jobs
from tests.geometry.normals_reference import terrain

START_METHODS = [name for name in ("fork", "spawn") if name in multiprocessing.get_all_start_methods()]


def process_pool(method, workers=2):
    return ProcessPoolExecutor(workers, multiprocessing.get_context(method))


@pytest.fixture(scope="module", params=["default", "threads", *START_METHODS])
def executor(request):
    if request.param == "default":
        yield None
        return
    with ThreadPoolExecutor(2) if request.param == "threads" else process_pool(request.param) as pool:
        yield pool


@pytest.fixture(autouse=True)
def two_threads(set_threads):
    set_threads(2)


def test_a_stream_keeps_its_order_and_stops_soon_after_an_error():
    begun, results = [], []

    def inverse(number):
        begun.append(number)
        return 1 / number

    with pytest.raises(ZeroDivisionError):
        results.extend(in_order(inverse, range(-21, 100), "numbers", False))
    assert results == [1 / number for number in range(-21, 0)]
    assert max(begun) < 10


@pytest.mark.parametrize("threads", [1, 2])
def test_one_ahead_makes_no_more_than_that_and_raises_in_turn(set_threads, threads):
    set_threads(threads)
    made, seen = [], []

    def inverses():
        for number in range(-5, 5):
            made.append(number)
            yield None if number == -3 else 1 / number

    with pytest.raises(ZeroDivisionError):
        seen.extend((item, len(made) - len(seen)) for item in one_ahead(inverses()))
    assert [item for item, _ in seen] == [-1 / 5, -1 / 4, None, -1 / 2, -1]
    assert max(lead for _, lead in seen) <= threads


def test_results_keep_their_order_and_a_failure_loses_nothing(executor):
    results = map_with_model(jobs.scale, jobs.Counted(), iter([3, "bad", 1, "awkward", *range(20)]), executor)
    assert [results[0], results[2], *results[4:]] == [3, 1, *range(20)]
    assert isinstance(results[1], ValueError)
    assert "a bad item" in str(results[1])
    assert "cannot be unpickled" in str(results[3])


def test_a_failure_among_many_quick_items_loses_no_neighbour(set_threads):
    set_threads(2)
    found = map_with_model(divmod, 1000, range(-500, 501))
    assert isinstance(found.pop(500), ZeroDivisionError)
    assert found == [divmod(1000, item) for item in range(-500, 501) if item]


def test_no_items_give_no_results(executor):
    assert map_with_model(jobs.scale, jobs.Counted(), [], executor) == []


def test_each_worker_has_one_copy_of_the_model_over_several_calls(executor):
    model = jobs.Counted()
    seen = {pair for _ in range(2) for pair in map_with_model(jobs.identify, model, [0.002] * 10, executor)}
    assert len(seen) == len({process for process, _ in seen})


def test_threads_share_the_model_itself():
    model = jobs.Counted()
    assert {copy for _, copy in map_with_model(jobs.identify, model, [0] * 4)} == {model.copy}


def test_items_run_on_one_thread_each_and_the_counts_come_back(executor):
    with threadpool_limits(2, "blas"):
        before = jobs.thread_counts(None, None)
        for blas, core in map_with_model(jobs.thread_counts, None, range(4), executor):
            assert blas <= {1}
            assert core == 1
        assert jobs.thread_counts(None, None) == before


def test_the_default_runs_items_side_by_side_and_gives_a_lone_item_every_thread():
    assert sorted(map_with_model(lambda gate, _: gate.wait(10), threading.Barrier(2), range(2))) == [0, 1]
    assert map_with_model(jobs.thread_counts, None, [0])[0][1] == 2


def test_workers_that_share_no_disk_are_sent_the_model_instead_of_every_task():
    model = jobs.Counted(100_000)
    with process_pool(START_METHODS[0]) as pool:
        remote = jobs.Remote(pool, model.weights.nbytes)
        seen = set(map_with_model(jobs.identify, model, [0.01] * 30, remote))
    assert len(seen) == len({process for process, _ in seen})
    # No executor can be told which worker to use, so a copy may go astray.
    assert len(seen) <= remote.models_sent <= len(seen) + 2


def test_a_worker_does_not_take_another_file_for_the_model(tmp_path):
    model = jobs.Counted()
    (tmp_path / "other").write_bytes(pickle.dumps(jobs.Counted()))
    with ThreadPoolExecutor(1) as pool:
        remote = jobs.Remote(pool, model.weights.nbytes, str(tmp_path / "other"))
        assert map_with_model(getattr, model, ["name"], remote) == [model.name]


def test_no_file_is_left_behind(executor, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    map_with_model(jobs.scale, jobs.Counted(), [1, "bad"], executor)
    assert not list(tmp_path.glob("facefold*"))


def test_a_broken_pool_keeps_what_was_finished(tmp_path):
    (tmp_path / "fuse").touch()
    with process_pool(START_METHODS[0], 1) as pool:
        results = map_with_model(jobs.end_worker_once, jobs.Counted(), [1, 2, tmp_path / "fuse", 3], pool)
    assert results[:2] == [1, 2]
    assert all(isinstance(result, BrokenProcessPool) for result in results[2:])


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs signals to a thread")
@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("own_pool", [False, True])
def test_an_interrupt_cancels_the_items_that_have_not_begun(set_threads, own_pool):
    set_threads(2)
    begun, release, threads = [], threading.Event(), set()

    def job(model, item):
        begun.append(item)
        threads.add(threading.current_thread())
        if item == 0:
            time.sleep(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(10)

    with ThreadPoolExecutor(2) as pool:
        with pytest.raises(KeyboardInterrupt):
            map_with_model(job, None, range(100), None if own_pool else pool)
        release.set()
    for thread in threads:
        thread.join()
    assert len(begun) <= 2


def test_the_core_works_in_a_worker_after_threads_have_run(executor, rng):
    vertices, triangles = terrain(rng, 150)
    topology = ff.Topology(triangles, len(vertices))
    expected = topology.vertex_normals(vertices)
    with process_pool(START_METHODS[0], 1) as fresh:
        for pool in (executor, fresh):
            for found in map_with_model(jobs.normals, topology, [vertices] * 2, pool):
                np.testing.assert_array_equal(found, expected)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="executor must be"):
        map_with_model(jobs.scale, None, [1], executor=4)
    with pytest.raises(ValueError, match="items must be"):
        map_with_model(jobs.scale, None, 4)


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_dask_cluster_gets_the_model_once_and_survives_losing_a_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    model = jobs.Counted(1_500_000)
    (tmp_path / "fuse").touch()
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        seen = set(map_with_model(jobs.identify, model, [0.05] * 24, client.get_executor()))
        assert len(seen) == len({process for process, _ in seen}) == 2

        remote = jobs.Remote(client.get_executor(), 80_000)
        assert map_with_model(jobs.scale, jobs.Counted(10_000), [1] * 60, remote) == [1] * 60
        assert 1 <= remote.models_sent < 15

        items = [*range(10), tmp_path / "fuse", "bad", *range(10)]
        results = map_with_model(jobs.end_worker_once, model, items, client.get_executor())
    assert not (tmp_path / "fuse").exists()
    assert results[:11] + results[12:] == [*range(10), "survived", *range(10)]
    assert isinstance(results[11], ValueError)

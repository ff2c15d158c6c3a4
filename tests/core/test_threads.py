from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from joblib import cpu_count
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from rbflab.core import threads
from rbflab.core.threads import Workers


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


needs_blas = pytest.mark.skipif(
    not blas_threads(), reason="this BLAS, like Accelerate, hides its threads"
)


def seen_by_workers():
    with Workers(2) as workers:
        return list(workers.map(blas_threads, range(3), ""))


@needs_blas
def test_workers_limit_blas_and_restore_it_from_any_thread():
    before = blas_threads()
    assert seen_by_workers() == [{1}] * 3
    with ThreadPoolExecutor(1) as other:
        assert other.submit(seen_by_workers).result() == [{1}] * 3
    assert blas_threads() == before


@needs_blas
def test_the_default_count_follows_an_outer_limit():
    with threadpool_limits(1):
        assert Workers().count == 1


@needs_blas
def test_callers_that_overlap_leave_blas_as_it_was():
    with threadpool_limits(2):
        first, second = Workers(2), Workers(2)
        first.__enter__(), second.__enter__()
        first.__exit__()
        assert blas_threads() == {1}
        second.__exit__()
        assert blas_threads() == {2}


def test_a_blas_that_threadpoolctl_cannot_see(monkeypatch):
    """So it is with Apple's Accelerate."""
    from rbflab import AutoRBFRegressor, RBFRegressor

    X = np.random.default_rng(0).normal(size=(60, 2))
    models = AutoRBFRegressor(), RBFRegressor()
    expected = [model.fit(X, np.sin(X[:, 0])).predict(X) for model in models]
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    assert Workers().count == cpu_count()
    found = [model.fit(X, np.sin(X[:, 0])).predict(X) for model in models]
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("n_jobs", [1, 2, 3])
def test_tasks_can_hand_out_tasks(n_jobs):
    def tree(path):
        if len(path) == 3:
            return [path]
        last = workers.meanwhile(lambda: tree(path + "f"))
        found = workers.map(tree, [path + step for step in "abcde"], "")
        return [leaf for leaves in [*found, last()] for leaf in leaves]

    with Workers(n_jobs) as workers:
        assert tree("") == list(map("".join, product("abcdef", repeat=3)))


def test_an_error_in_an_inner_task_reaches_the_caller():
    with pytest.raises(ZeroDivisionError), Workers(2) as workers:
        list(workers.map(lambda _: list(workers.map(lambda k: 1 / k, [2, 1, 0], "")), range(4), ""))


def test_without_progress_no_error_stream_is_needed(monkeypatch):
    monkeypatch.setattr("sys.stderr", None)  # As under pythonw.
    assert list(Workers(1).map(abs, [-1, -2], "")) == [1, 2]

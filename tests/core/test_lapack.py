from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import cython_lapack

from rbflab.core import lapack

REAL = cython_lapack.__pyx_capi__
BUILDS = {
    "this one": cython_lapack,
    "no C functions": SimpleNamespace(),
    # Calling these with our arguments would end the process.
    "other arguments": SimpleNamespace(__pyx_capi__=dict.fromkeys(REAL, REAL["dgesv"])),
}


@pytest.fixture(params=BUILDS)
def build(request, monkeypatch):
    monkeypatch.setattr(lapack, "cython_lapack", BUILDS[request.param])
    lapack._routine.cache_clear()
    yield request.param
    lapack._routine.cache_clear()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_build_agrees_with_numpy(build, dtype):
    assert bool(lapack._routine("dpotrf")) == (build == "this one")
    full = np.cov(np.random.default_rng(0).normal(size=(6, 40)))
    factor = np.linalg.cholesky(full)
    steps = [("potrf", full, factor), ("lauum", factor, factor.T @ factor)]
    for name, given, expected in [*steps, ("trtri", factor, np.linalg.inv(factor))]:
        other_half = np.triu(np.full((6, 6), 7), 1)
        matrix = np.asfortranarray(np.tril(given) + other_half, dtype)
        assert lapack.in_place(name, matrix)
        np.testing.assert_allclose(matrix, np.tril(expected) + other_half, atol=1e-5)
    assert not lapack.in_place("potrf", np.asfortranarray(-full, dtype))
    assert lapack.in_place("potrf", np.empty((0, 0), dtype))


@pytest.mark.parametrize("shape", [(6,), (6, 1), (6, 9), (6, 0)])
@pytest.mark.parametrize("order", "CF")
def test_every_build_solves_a_triangle(build, shape, order):
    rng = np.random.default_rng(0)
    factor, right = (np.asarray(rng.uniform(1, 2, s), order=order) for s in [(6, 6), shape])
    np.testing.assert_allclose(np.tril(factor) @ lapack.solve_lower(factor, right), right)


@pytest.mark.parametrize("integer", ["int", "int64_t", "__pyx_t_5scipy_blas_int"])
def test_integers_of_either_width_are_recognised(integer):
    signature = "void (char *, {0} *, double *, {0} *, {0} *{1})"
    assert lapack.SIGNATURE.fullmatch(signature.format(integer, "").encode())
    assert not lapack.SIGNATURE.fullmatch(signature.format(integer, ", size_t").encode())

"""SciPy's LAPACK, called so that other threads can run meanwhile.

The wrappers in ``scipy.linalg`` hold Python's global lock for the whole call, which would
leave every other core idle while a network is solved. ``ctypes`` releases it.
"""

import ctypes
import re
import sys
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import cython_lapack, lapack, solve_triangular

from rbflab.core.arrays import FloatArray

# Flags, sizes, matrices with their leading dimensions, the status; and no hidden string lengths.
SIGNATURE = re.compile(
    rb"void \((char \*, ){1,3}(\w*int\w*) \*, (\2 \*, )?(\w+ \*, \2 \*, ){1,2}\2 \*\)"
)
PRECISIONS = {"f": "s", "d": "d"}


@cache
def _routine(name: str) -> Callable[..., None] | None:
    """Return the C function, unless this build of SciPy might not take our arguments."""
    capsule = getattr(cython_lapack, "__pyx_capi__", {}).get(name)
    if capsule is None or sys.byteorder != "little" or sys.implementation.name != "cpython":
        return None
    api = ctypes.pythonapi
    label = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", api)
    )
    known = SIGNATURE.fullmatch(label(capsule))
    return ctypes.CFUNCTYPE(None)(address(capsule, label(capsule))) if known else None


def _succeeds(routine: Callable[..., None], *arguments: bytes | int | FloatArray) -> bool:
    def pointer(argument: bytes | int | FloatArray) -> object:
        if isinstance(argument, np.ndarray):
            return ctypes.c_void_p(argument.ctypes.data)
        # Read from its low end, a small 64-bit integer is also the 32-bit one of most builds.
        return ctypes.byref(ctypes.c_int64(argument)) if isinstance(argument, int) else argument

    failed = ctypes.c_int64()
    routine(*map(pointer, arguments), ctypes.byref(failed))
    return not failed.value


def in_place(name: str, matrix: FloatArray) -> bool:
    """Run ``potrf``, ``lauum`` or ``trtri`` on a lower triangle; return whether it succeeded."""
    if not matrix.flags.f_contiguous or matrix.shape != (len(matrix), len(matrix)):
        raise ValueError("LAPACK needs a square matrix in Fortran order.")
    if not matrix.size:
        return True  # Some builds stop the process over a size of zero.
    full_name = PRECISIONS[matrix.dtype.char] + name
    if not (routine := _routine(full_name)):
        options = {"clean": False} if name == "potrf" else {}
        matrix[...], status = getattr(lapack, full_name)(matrix, lower=True, **options)
        return not status
    flags = (b"L", b"N") if name == "trtri" else (b"L",)
    return _succeeds(routine, *flags, len(matrix), matrix, len(matrix))


def solve_lower(factor: FloatArray, right: FloatArray) -> FloatArray:
    """Return ``factor^-1 right``, for a Cholesky factor and a matrix with as many rows."""
    routine, n = _routine(PRECISIONS[factor.dtype.char] + "trtrs"), len(factor)
    if not (routine and right.size and factor.shape == (len(right), len(right))):
        return solve_triangular(factor, right, lower=True, check_finite=False)
    factor, solved = np.asfortranarray(factor), np.array(right, factor.dtype, order="F")
    _succeeds(routine, b"L", b"N", b"N", n, right.size // n, factor, n, solved, n)
    return solved

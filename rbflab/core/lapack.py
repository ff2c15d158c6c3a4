"""SciPy's LAPACK, called so that other threads can run meanwhile.

The wrappers in ``scipy.linalg`` hold Python's global lock for the whole call, which would
leave every other core idle while a network is solved. ``ctypes`` releases it.
"""

import ctypes
import re
import sys
from collections.abc import Callable
from functools import cache

from scipy.linalg import cython_lapack, lapack

from rbflab.core.arrays import FloatArray

# Flags, the size, the matrix, its leading dimension, the status; and no hidden string lengths.
SIGNATURE = re.compile(rb"void \((char \*, ){1,2}(\w*int\w*) \*, \w+ \*, \2 \*, \2 \*\)")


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


def in_place(name: str, matrix: FloatArray) -> bool:
    """Run ``potrf``, ``potri`` or ``trtri`` on a lower triangle; return whether it succeeded."""
    if not matrix.flags.f_contiguous or matrix.shape != (len(matrix), len(matrix)):
        raise ValueError("LAPACK needs a square matrix in Fortran order.")
    if not matrix.size:
        return True  # Some builds stop the process over a size of zero.
    full_name = {"f": "s", "d": "d"}[matrix.dtype.char] + name
    if not (routine := _routine(full_name)):
        options = {"clean": False} if name == "potrf" else {}
        matrix[...], status = getattr(lapack, full_name)(matrix, lower=True, **options)
        return not status
    # Read from its low end, a small 64-bit integer is also the 32-bit one that most builds expect.
    size, failed = ctypes.byref(ctypes.c_int64(len(matrix))), ctypes.c_int64()
    flags = (b"L", b"N") if name == "trtri" else (b"L",)
    routine(*flags, size, ctypes.c_void_p(matrix.ctypes.data), size, ctypes.byref(failed))
    return not failed.value

import numba
import numpy as np
import pytest

from capcheck.core.lazy_jit import compiling_on_first_use


def test_a_function_waits_for_its_first_use_and_keeps_its_declared_types():
    stock = numba.njit
    with compiling_on_first_use():
        third, called = (numba.njit(types)(lambda x: x / 3) for types in ("f4(f8)", ["i4(f8)"]))
        caller = numba.njit(lambda x: called(x))
    assert numba.njit is stock and third.signatures == called.signatures == []
    assert third(1) == float(np.float32(1 / 3)) != 1 / 3
    assert caller(7) == 2
    with pytest.raises(TypeError, match="No matching definition"):
        third(np.ones(2))

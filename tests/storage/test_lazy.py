import numpy as np
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices

from phasescope.storage import LazyArray

DATA = np.arange(120).reshape(2, 3, 4, 5)


@settings(max_examples=200)
@given(basic_indices(DATA.shape))
def test_it_indexes_as_numpy_does_and_reads_only_those_planes(key):
    read = []

    def plane(*index):
        read.append(index)
        return DATA[index]

    np.testing.assert_array_equal(LazyArray(DATA.shape, int, plane)[key], DATA[key], strict=True)
    if DATA[key].size:
        assert len(read) == len(np.unique(DATA[key] // 20))

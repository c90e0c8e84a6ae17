import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phasescope.optics import InputError
from phasescope.optics.patterns import generate_pattern

sides = st.integers(1, 150)


@given(st.integers(0, 2**40), st.integers(0, 10**7), st.tuples(sides, sides))
def test_a_pattern_depends_only_on_its_seed_index_and_shape(seed, index, shape):
    pattern = generate_pattern(seed, index, shape)
    assert (pattern.shape, pattern.dtype) == (shape, np.uint8)
    assert np.array_equal(pattern, generate_pattern(seed, index, shape))


def test_seeds_and_indices_give_different_patterns():
    patterns = [generate_pattern(seed, index, 32) for seed in range(4) for index in range(4)]
    assert len({pattern.tobytes() for pattern in patterns}) == 16


def test_patterns_have_the_statistics_of_natural_images():
    patterns = np.array([generate_pattern(0, index, 128) for index in range(60)], float)
    window = np.outer(*[np.hanning(128)] * 2)
    centred = patterns - patterns.mean((1, 2), keepdims=True)
    power = (np.abs(np.fft.fft2(centred * window)) ** 2).mean(0)
    f = np.hypot(*np.meshgrid(*[np.fft.fftfreq(128)] * 2))
    band = (f > 0.02) & (f < 0.3)
    assert -2.9 < np.polyfit(np.log(f[band]), np.log(power[band]), 1)[0] < -1.9
    steps = np.diff(patterns, axis=2)
    kurtosis = (steps**4).mean((1, 2)) / (steps**2).mean((1, 2)) ** 2
    assert np.median(kurtosis) > 6  # edges among smooth regions; Gaussian noise has 3
    assert 100 < patterns.mean() < 140 and patterns.mean((1, 2)).std() > 20


def test_a_negative_seed_is_refused():
    with pytest.raises(InputError, match="negative"):
        generate_pattern(-1, 0, 8)

import numpy as np
import pytest

from phasescope.acquisition.slm_test_patterns import TEST_PATTERNS, slm_test_pattern


@pytest.mark.parametrize("name", TEST_PATTERNS)
def test_each_fills_the_object_and_only_the_blank_is_flat(name):
    pattern = slm_test_pattern(name, (48, 64))
    assert (pattern.shape, pattern.dtype) == ((48, 64), np.uint8)
    assert (np.ptp(pattern) == 0) == (name == "Blank")


def test_the_letter_shows_every_turn_and_mirror():
    letter = slm_test_pattern("Letter F", (64, 64))
    views = {np.rot90(side, turns).tobytes() for side in (letter, letter.T) for turns in range(4)}
    assert len(views) == 8

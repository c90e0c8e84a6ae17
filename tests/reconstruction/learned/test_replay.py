import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support.scenes import Recipe, render

from phasescope.reconstruction import reconstruct
from phasescope.reconstruction.learned import load_model
from phasescope.reconstruction.learned.replay import Replay
from phasescope.storage.sweep import SweepRun

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_replays_follow_the_inputs_and_their_shapes():
    replay, calls = Replay(), []

    def doubled(values):
        calls.append(len(values))
        return 2 * values

    inputs = [torch.full((size,), n, device="cuda") for size in (3, 5) for n in range(9)]
    outputs = [replay(doubled, values) for values in inputs]
    assert all(torch.equal(out, 2 * given) for out, given in zip(outputs, inputs, strict=True))
    assert calls == [3] * 4 + [5] * 4


def test_models_replay_while_other_threads_use_the_gpu(sweep, model_file):
    frames, scene = [SweepRun(sweep).frame(t) for t in range(12)], render(Recipe(), 96)
    on_cpu = load_model(model_file, "cpu")
    expected = [on_cpu(frame).phase for frame in frames]

    def work(job):
        if job % 3 == 0:
            return reconstruct(scene.stack, scene.z_um, scene.optics, device="cuda").phase
        model = load_model(model_file, "cuda")
        model.cycle = model  # so that any thread may come to collect its graph
        np.testing.assert_allclose([model(frame).phase for frame in frames], expected, atol=0.01)
        return None

    with ThreadPoolExecutor(4) as pool:
        first, *others = list(pool.map(work, range(18)))[::3]
    assert all(np.array_equal(first, other) for other in others)


def test_a_dropped_model_frees_its_graph_at_once(sweep, model_file):
    model = load_model(model_file, "cuda")
    for _ in range(5):
        model(SweepRun(sweep).frame(0))
    alive = weakref.ref(model)
    del model
    assert alive() is None
    assert gc.isenabled()

"""A published transformer with free axes, served by one daemon at one shape after another."""

import numpy as np
import pytest
from onnx_models import session

hub = pytest.importorskip("huggingface_hub")


@pytest.fixture(scope="module")
def minilm():
    try:
        return hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except Exception as error:  # Its kind depends on the HTTP library that the hub's client uses.
        pytest.skip(f"Xenova/all-MiniLM-L6-v2 cannot be had: {error}")


def test_minilm_at_several_shapes(serve, minilm):
    daemon, oracle, random = serve(minilm), session(minilm), np.random.default_rng(0)
    for batch, length in [(1, 8), (4, 8), (1, 128), (4, 128), (1, 8)]:
        ids = random.integers(1000, 30000, (batch, length))
        mask = (np.arange(length) < length - 2 * np.arange(batch)[:, None]).astype(np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        (got,) = daemon.infer({"inputs": inputs}).ok()["outputs"]
        (want,) = oracle.run(None, inputs)
        assert got["shape"] == [batch, length, 384]
        np.testing.assert_allclose(np.reshape(got["data"], want.shape), want, rtol=0, atol=1e-3)

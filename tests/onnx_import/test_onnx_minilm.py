"""A published transformer with free axes, served by one daemon at one shape after another."""

import numpy as np
import pytest
from harness import optional
from onnx_models import session

hub = optional.module("huggingface_hub")


@pytest.fixture(scope="module")
def minilm():
    """The model's path. Only CI downloads it unasked, and there a failed download fails the test."""
    repository, file = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"
    cached = hub.try_to_load_from_cache(repository, file)
    if isinstance(cached, str):
        return cached
    if not optional.is_required("MiniLM"):
        optional.missing("MiniLM", f"needs `hf download {repository} {file}`")
    return hub.hf_hub_download(repository, file)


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

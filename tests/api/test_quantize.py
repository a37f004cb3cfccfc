"""`ulna quantize`, and the .ulna files that it writes."""

import json
import struct

import numpy as np
import pytest
from harness import DIGITS, ROOT
from PIL import Image
from samples import tensor
from serving import layer, save, times


def network(outlier=1, side=12):
    """A residual block between two convolutions. `outlier` stretches one channel within it."""
    random = np.random.default_rng(1)

    def weights(*shape):
        return random.normal(0, np.prod(shape[1:]) ** -0.5, shape)

    def constant(array):
        return {"shape": list(array.shape), "data": array}

    expand, project = weights(8, 1, 1, 8), weights(8, 1, 1, 8)
    expand[0] *= outlier
    project[..., 0] /= outlier
    return {
        "inputs": [tensor("x", "FP32", [1, side, side, 3])],
        "layers": [
            layer(
                "conv2d", "x", constant(weights(8, 3, 3, 3)), constant(weights(8)), to="stem", padding="same"
            ),
            layer("hard_swish", "stem", to="a"),
            layer("depthwise_convolution2d", "a", constant(weights(1, 3, 3, 8) * 3), to="b", padding="same"),
            layer("conv2d", "b", constant(expand), to="expand"),
            layer("conv2d", "expand", constant(project), to="project", clamp=[0, None]),
            layer("add", "a", "project", to="sum"),
            layer("pooling2d", "sum", to="pooled", window=2, stride=2, algorithm="max"),
            layer("conv2d", "pooled", constant(weights(6, 1, 1, 8)), to="y"),
        ],
        "outputs": ["y"],
    }


def noise(seed, side=12):
    return np.random.default_rng(seed).uniform(-2, 2, (1, side, side, 3)).astype(np.float32)


@pytest.fixture
def quantize(ulna, tmp_path):
    (tmp_path / "data").mkdir()
    for seed in range(12):
        np.save(tmp_path / f"data/{seed}.npy", noise(seed))

    def quantize(graph, *flags):
        model, output = save(tmp_path / "float.json", graph), tmp_path / "out/small.ulna"
        output.parent.mkdir(exist_ok=True)
        return (
            model,
            output,
            ulna("quantize", model, "--data", tmp_path / "data", "--output", output, *flags).stdout,
        )

    return quantize


def error(ulna, model, output, x):
    (exact,), (got,) = ulna.run(model, [x]), ulna.run(output, [x])
    return np.sqrt(np.mean((got - exact) ** 2)) / exact.std()


def test_it_is_close_and_the_same_on_every_backend(ulna, quantize):
    model, output, report = quantize(network())
    assert "Quantized 5 of 5" in report and error(ulna, model, output, noise(100)) < 0.05
    np.testing.assert_array_equal(
        ulna.run(output, [noise(100)]), ulna.run(output, [noise(100)], backend="reference")
    )
    before, after = (ulna.json("inspect", file, "--json") for file in (model, output))
    assert (after["format"], after["inputs"], after["outputs"]) == (
        "ulna",
        before["inputs"],
        before["outputs"],
    )
    types = [each["outputs"][0]["datatype"] for each in after["layers"]]
    assert set(types[:-1]) == {"INT8"}
    assert [path.name for path in output.parent.iterdir()] == ["small.ulna"]


def test_layers_that_lose_too_much_stay_in_float(ulna, quantize):
    model, output, _ = quantize(network(outlier=1000), "--max-error", 1)
    assert error(ulna, model, output, noise(100)) > 0.15
    model, output, report = quantize(network(outlier=1000))
    assert "Quantized 3 of 5" in report and "  expand " in report and "  project " in report
    assert error(ulna, model, output, noise(100)) < 0.05


def test_weights_of_under_half_a_step_still_count_on_smooth_pictures(ulna, quantize, tmp_path):
    steps = np.full((4, 7, 7, 3), 0.4)
    steps[:, 0, 0] = 127
    graph = {
        "inputs": [tensor("x", "FP32", [1, 8, 8, 3])],
        "layers": [layer("conv2d", "x", {"shape": list(steps.shape), "data": steps / 127}, to="y")],
        "outputs": ["y"],
    }
    for i, level in enumerate(np.linspace(-2, 2, 12)):
        np.save(tmp_path / f"data/{i}.npy", np.full((1, 8, 8, 3), level, np.float32))
    model, output, report = quantize(graph, "--max-error", 1)
    x = np.full((1, 8, 8, 3), 1.5, np.float32)
    assert "Quantized 1 of 1" in report
    # Rounding each weight alone would lose 13%.
    np.testing.assert_allclose(ulna.run(output, [x]), ulna.run(model, [x]), rtol=0.03)


def test_free_axes_stay_free(ulna, quantize):
    model, output, _ = quantize(network(side=-1))
    assert error(ulna, model, output, noise(100, side=20)) < 0.05


def test_it_carries_its_labels_and_settings(ulna, quantize, tmp_path):
    graph = network()
    graph["layers"] += [layer("mean", "y", [1, 2], to="logits")]
    (tmp_path / "float.labels.txt").write_text("a\nb\nc\nd\ne\nf\n")
    (tmp_path / "float.conf").write_text("mean = 127.5\nstd = 63.75\ncolors = bgr\nbackend = reference\n")
    model, output, _ = quantize(graph | {"outputs": ["logits"]})
    Image.fromarray(np.uint8(noise(5)[0] * 63 + 128)).save(tmp_path / "p.png")
    before, after = (
        ulna.json("run", file, "--input", tmp_path / "p.png")["classes"][0] for file in (model, output)
    )
    assert after["label"] == before["label"] and after["score"] == pytest.approx(before["score"], abs=0.02)

    def preprocessing(*flags):
        parts = ulna.json("inspect", output, "--json", *flags)["preprocessing"]
        return parts["colors"]["value"], parts["std"]["value"][0]

    assert preprocessing() == ("bgr", 63.75)
    assert preprocessing("--set", "preprocess=unit") == ("bgr", 255)


def test_a_sample_may_be_a_folder_of_inputs(ulna, tmp_path):
    graph = network()
    graph["inputs"] += [tensor("shift", "FP32", [1])]
    graph["layers"] += [layer("add", "y", "shift", to="z")]
    for seed in range(4):
        (tmp_path / f"data/{seed}").mkdir(parents=True)
        np.save(tmp_path / f"data/{seed}/x.npy", noise(seed))
        np.save(tmp_path / f"data/{seed}/shift.npy", np.float32([seed]))
    model = save(tmp_path / "m.json", graph | {"outputs": ["z"]})
    model.with_suffix(".conf").write_text("decoder = none\n")
    ulna("quantize", model, "--data", tmp_path / "data", "--output", tmp_path / "q.ulna")
    figures = ulna.json(
        "eval", model, tmp_path / "q.ulna", "--data", tmp_path / "data", "--json", "--record"
    )[1]
    assert figures["samples"] == 4 and figures["agreement"] > 0.95
    ulna("serve", tmp_path / "q.ulna", "--check")


def test_refusals(ulna, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([1]))
    flags = ["--data", DIGITS / "samples", "--output", tmp_path / "q.ulna"]
    assert "nothing to quantize" in ulna.fails("quantize", DIGITS, *flags)
    assert "no sample can be answered" in ulna.fails("quantize", save(tmp_path / "m.json", times(2)), *flags)
    assert ".ulna" in ulna.fails("quantize", DIGITS, *flags[:3], tmp_path / "q.onnx", status=2)
    assert not list(tmp_path.glob("q.*"))


FIRST_FORMAT = ROOT / "tests/fuzz/seeds/bundle/first_format.ulna"


def test_a_file_of_the_first_format_opens_whole(ulna):
    """Users have stored such files, so this one must never be made anew."""
    expected = json.loads((ROOT / "tests/api/first_format.json").read_text())
    answer = ulna.json("run", FIRST_FORMAT, "--input", DIGITS / "samples/7.png")["classes"]
    assert {each["label"]: each["score"] for each in answer} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file[:-1], "cut short"),
        (lambda file: file[:20], "cut short"),
        (lambda file: file[:-1] + bytes([file[-1] ^ 1]), "checksum"),
        (lambda file: file[:8] + struct.pack("<I", 2) + file[12:], "of format 2"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(ulna, tmp_path, damage, cause):
    (tmp_path / "m.ulna").write_bytes(damage(FIRST_FORMAT.read_bytes()))
    assert cause in ulna.fails("bench", tmp_path / "m.ulna")

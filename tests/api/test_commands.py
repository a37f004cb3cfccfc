"""`ulna run`, `bench`, `inspect` and `compare`."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import DIGITS, optional
from samples import echo, tensor

ONES = np.ones((1, 2), np.float32)
PAIR = echo(tensor("a", "FP32", [1, 2]), tensor("b", "INT64", []))


def two_steps(middle="middle"):
    """-x, and then its absolute value."""
    return {
        "inputs": [tensor("x", "FP32", [1, 2])],
        "layers": [
            {"type": "unary", "function": "neg", "inputs": ["x"], "outputs": [middle]},
            {"type": "unary", "function": "abs", "inputs": [middle], "outputs": ["y"]},
        ],
        "outputs": ["y"],
    }


def test_help_and_version(ulna):
    assert re.fullmatch(r"ulna \d+\.\d+\.\d+\n", ulna("--version").stdout)
    for command in ("run", "bench", "inspect", "compare"):
        assert command in ulna("--help").stdout
        assert "--backend" in ulna(command, "--help").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "no command"),
        (["walk"], "unknown command 'walk'"),
        (["run"], "MODEL is missing"),
        (["run", DIGITS, "extra"], "unexpected argument 'extra'"),
        (["run", DIGITS, "--inptu"], "unknown flag '--inptu'"),
        (["run", DIGITS, "--input"], "--input needs a value"),
        (["run", DIGITS, "--threads=0"], "threads"),
        (["run", DIGITS, "--backend", "tpu"], "tpu"),
        (["run", DIGITS, "--top", "-1"], "top is '-1'"),
        (["run", DIGITS, "--set", "colour=red"], "colour"),
        (["bench", DIGITS, "--runs", "0"], "--runs is '0'"),
        (["inspect", DIGITS, "--json", "--dot"], "one of them"),
    ],
)
def test_wrong_usage_exits_with_2(ulna, words, cause):
    assert cause in ulna.fails(*words, status=2)


def test_failures_name_the_file(ulna, tmp_path):
    assert "absent.tflite" in ulna.fails("run", tmp_path / "absent.tflite")
    assert "absent.npy" in ulna.fails("run", DIGITS, "--input", tmp_path / "absent.npy")
    assert "input 'picture' is missing" in ulna.fails("run", DIGITS)


def test_named_inputs_take_their_places_and_the_rest_go_in_order(ulna, tmp_path):
    (tmp_path / "b.json").write_text("9007199254740993\n")
    flags = ["--input", "-", "--input", f"b={tmp_path}/b.json", "--output-dir", tmp_path / "new/folder"]
    ulna("run", ulna.model_file(PAIR), *flags, input="[1.5, 2]")
    assert np.load(tmp_path / "new/folder/0.npy").tolist() == [[1.5, 2]]
    assert np.load(tmp_path / "new/folder/1.npy").tolist() == 9007199254740993


def test_a_model_is_named_as_the_daemon_names_it(ulna, tmp_path):
    (tmp_path / "meter/3").mkdir(parents=True)
    shutil.copy(DIGITS / "model.tflite", tmp_path / "meter/3")
    shutil.copy(DIGITS / "labels.txt", tmp_path / "meter")
    got = ulna.json("run", tmp_path / "meter", "--input", DIGITS / "samples/7.png")
    assert (got["model_name"], got["model_version"], got["classes"][0]["label"]) == ("meter", "3", "7")
    shutil.copy(DIGITS / "model.tflite", tmp_path / "dial.tflite")
    assert "several models, such as 'dial' and 'meter'" in ulna.fails("inspect", tmp_path)


def test_other_outputs_come_by_flag_or_by_setting(ulna, tmp_path):
    model = ulna.model_file(two_steps(), "steps")
    (tmp_path / "ulna.conf").write_text("[model steps]\noutputs = middle\n")
    assert [y.tolist() for y in ulna.run(model, [ONES], outputs="y,middle")] == [[[1, 1]], [[-1, -1]]]
    assert [y.tolist() for y in ulna.run(model, [ONES], config=tmp_path / "ulna.conf")] == [[[-1, -1]]]


def test_state_named_in_the_settings_is_hidden_and_starts_at_zero(ulna):
    graph = {
        "inputs": [tensor("before", "FP32", [-1, 2]), tensor("x", "FP32", [1, 2])],
        "layers": [
            {"type": "binary", "function": "sub", "inputs": ["before", "x"], "outputs": ["after"]},
            {"type": "identity", "inputs": ["after"], "outputs": ["y"]},
        ],
        "outputs": ["after", "y"],
    }
    assert [y.tolist() for y in ulna.run(graph, [ONES], set="state=before=after")] == [[[-1, -1]]]
    assert "'later'" in ulna.refusal(graph, [ONES], set="state=before=later")


def test_dump_keeps_every_tensor_inside_its_folder(ulna, tmp_path):
    ulna.run(two_steps("../../up"), [ONES], dump=tmp_path / "a/dump")
    index = json.loads((tmp_path / "a/dump/index.json").read_text())
    dumped = {item["name"]: np.load(tmp_path / "a/dump" / item["file"]).tolist() for item in index}
    assert dumped == {"../../up": [[-1, -1]], "y": [[1, 1]]}
    assert {path.parent for path in tmp_path.rglob("*.npy")} == {tmp_path / "a/dump"}


def test_bench_times_exactly_the_runs_asked_for(ulna, tmp_path):
    flags = ["--profile", tmp_path / "profile", "--trace", tmp_path / "trace"]
    figures = ulna.json("bench", DIGITS, "--runs", 7, "--json", *flags)
    profile, trace = (json.loads((tmp_path / name).read_text()) for name in ("profile", "trace"))
    assert figures["runs"] == profile["runs"] == 7
    assert 0 < figures["min_ms"] <= figures["median_ms"] <= figures["p99_ms"]
    assert figures["load_ms"] > 0
    whole, *slices = trace["traceEvents"]
    assert [s["name"] for s in slices] == [layer["name"] for layer in profile["layers"]]
    assert slices[-1]["ts"] + slices[-1]["dur"] <= whole["dur"] + 1e-6


def test_bench_shows_a_table_of_layers(ulna):
    assert re.search(r"% .*conv_2d_0 +convolution2d", ulna("bench", DIGITS, "--runs", 1).stdout)


def test_inspect_gives_tensors_parameters_and_backends(ulna):
    model = ulna.json("inspect", DIGITS, "--json", "--backend", "reference")
    picture, first = model["inputs"][0], model["layers"][0]
    assert (picture["datatype"], picture["shape"], picture["zero_point"]) == ("INT8", [1, 32, 32, 1], -128)
    assert (first["type"], first["backend"], first["macs"]) == ("convolution2d", "reference", 16**3 * 25)
    assert first["parameters"]["stride"] == [2, 2]


def test_inspect_marks_an_operator_that_ulna_lacks(ulna, tmp_path):
    helper = optional.module("onnx.helper")
    x, y = (helper.make_tensor_value_info(name, 1, [2]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Frobnicate", ["x"], ["y"])], "g", [x], [y])
    (tmp_path / "m.onnx").write_bytes(helper.make_model(graph).SerializeToString())
    assert re.search("UNSUPPORTED.*Frobnicate", ulna("inspect", tmp_path / "m.onnx").stdout)
    assert not ulna.json("inspect", tmp_path / "m.onnx", "--json")["layers"][0]["supported"]


def test_names_from_a_model_stay_text(ulna):
    model = ulna.model_file(two_steps('a"]; b\\N&lt;\x1b[2J\n'))
    assert r"a\"]; b\\N&amp;lt;?[2J?" in ulna("inspect", model, "--dot").stdout
    assert "\x1b" not in ulna("inspect", model).stdout + ulna("bench", model, "--runs", 1).stdout


def test_compare_names_the_first_layer_where_floats_part(ulna):
    weights = np.random.default_rng(0).normal(size=(16, 256)).astype(np.float32)
    graph = {
        "inputs": [tensor("x", "FP32", [1, 256])],
        "constants": [tensor("w", "FP32", weights.shape, data=weights)],
        "layers": [
            {"type": "unary", "function": "neg", "inputs": ["x"], "outputs": ["exact"]},
            {"type": "fully_connected", "inputs": ["exact", "w"], "outputs": ["sums"]},
            {"type": "unary", "function": "abs", "inputs": ["sums"], "outputs": ["y"]},
        ],
        "outputs": ["y"],
    }
    model = ulna.model_file(graph)
    # The kernel is asked, not Ulna: a backend that wrongly declines the layer must fail the test.
    if not re.search(r"\b(avx2|asimd|neon)\b", Path("/proc/cpuinfo").read_text()):
        pytest.skip("this CPU has neither AVX2 nor NEON")
    assert "agree on all 3 tensors" in ulna("compare", model).stdout
    assert "they part at layer 'sums'" in ulna.fails("compare", model, "--tolerance", 0)


def test_compare_finds_quantized_layers_alike_on_all_backends(ulna):
    assert re.search(r"agree on all 9 tensors.*exactly", ulna("compare", DIGITS).stdout)


def test_a_signature_is_refused_for_a_format_that_has_none(ulna):
    assert "only TFLite" in ulna.fails(
        "inspect", ulna.model_file(echo(tensor("x", "FP32", [1]))), "--set=signature=a"
    )

"""The work of real models lands on the SIMD kernels, and those give the reference's bits all the way."""

import json

import pytest
from corpus import read

OPERATORS = ["conv_2d", "depthwise_conv_2d", "fully_connected", "average_pool_2d", "max_pool_2d", "add"]


def inputs_of(case):
    return read(case).tensors("input")


def steps_of(ulna, case):
    return ulna.profile(next(case.glob("model.*")), inputs_of(case))["layers"]


@pytest.mark.parametrize("folder", ["tflite-models", "onnx-models"])
def test_no_multiply_adds_fall_back(ulna, corpus, folder):
    for case in sorted((corpus / folder).iterdir()):
        steps = steps_of(ulna, case)
        assert sum(step["macs"] for step in steps) > 0, case.name
        assert [step["name"] for step in steps if step["backend"] == "reference" and step["macs"]] == []


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("datatype", ["float32", "int8", "uint8"])
def test_common_operators_with_constant_weights_do_not_fall_back(ulna, corpus, operator, datatype):
    cases = sorted((corpus / "tflite-ops").glob(f"{operator}_{datatype}_*"))
    assert cases
    for case in cases:
        if operator == "add" or len(inputs_of(case)) == 1:
            assert "reference" not in {step["backend"] for step in steps_of(ulna, case)}, case.name


def test_every_tensor_of_the_detector_has_the_same_bits(ulna, corpus, tmp_path):
    case = corpus / "tflite-models" / "ssd_mobilenet_v1_uint8"
    dumps = {}
    for backend in ["reference", "cpu"]:
        ulna.run(case / "model.tflite", inputs_of(case), "--backend", backend, "--dump", tmp_path / backend)
        index = json.loads((tmp_path / backend / "index.json").read_text())
        dumps[backend] = {entry["name"]: (tmp_path / backend / entry["file"]).read_bytes() for entry in index}
    assert len(dumps["cpu"]) > 50
    assert dumps["cpu"] == dumps["reference"]

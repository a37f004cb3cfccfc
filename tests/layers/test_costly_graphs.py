"""A small file costs little time and memory before it is refused."""

import pytest

LIMIT = {"ULNA_MAX_MODEL_MEMORY": "1 MiB"}


def passing_on(*shapes):
    inputs = [{"name": f"x{i}", "shape": shape} for i, shape in enumerate(shapes)]
    return {"inputs": inputs, "layers": [], "outputs": [x["name"] for x in inputs]}


@pytest.mark.parametrize("shapes", [[[2**19]], [[-1, 2**19]], [[2**18], [2**18]]])
def test_inputs_count_against_the_models_limit(ulna, shapes):
    cause = ulna.fails("bench", ulna.model_file(passing_on(*shapes)), env=LIMIT)
    assert "inputs of 2097152 bytes pass the model's limit" in cause


def test_a_model_that_takes_no_guess_is_tried_on_the_smallest(ulna):
    graph = passing_on([-1, -1, -1, -1])
    graph |= {"layers": [{"type": "reshape", "inputs": ["x0", [7]], "outputs": ["y"]}], "outputs": ["y"]}
    assert "[1, 1, 1, 1] cannot become [7]" in ulna.fails("bench", ulna.model_file(graph))


def test_the_copies_of_a_graph_that_its_stages_hold_count_against_the_limit(ulna):
    """Each reshape's shape follows from the values before it."""
    layers = []
    for i in range(60):
        layers += [
            {"type": "abs", "inputs": [f"x{i}"], "outputs": [f"shape{i}"]},
            {"type": "reshape", "inputs": [f"x{i}", f"shape{i}"], "outputs": [f"x{i + 1}"]},
        ]
    graph = {
        "inputs": [{"name": "x0", "datatype": "INT64", "shape": [1]}],
        "layers": layers,
        "outputs": ["x60"],
    }
    command = ["run", ulna.model_file(graph), "--input", "-"]
    assert '"data":[1]' in ulna(*command, input="[1]").stdout
    assert "stages together pass the model's limit" in ulna(*command, input="[1]", env=LIMIT, status=1).stderr


def test_a_layout_does_not_copy_lists_of_scales(ulna):
    x = {"name": "x", "datatype": "INT8", "shape": [2, 1, 1, 1], "scale": [1, 2]}
    pool = {"type": "pooling2d", "inputs": ["x"], "outputs": [{"name": "y", "scale": 1}], "layout": "NCHW"}
    graph = {"inputs": [x], "layers": [pool], "outputs": ["y"]}
    assert "expected one scale with this layout" in ulna.fails("inspect", ulna.model_file(graph))

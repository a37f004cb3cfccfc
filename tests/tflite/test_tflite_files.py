"""How a file stores its weights, names its ports and describes itself."""

import zipfile

import numpy as np
import pytest
from PIL import Image
from tflite_builder import (
    Model,
    assert_like_litert,
    assert_same,
    filled,
    flatbuffers,
    ints,
    noise,
    one_operator,
    options,
    schema,
)


def dense_layer(model, weights, x=None, y="float32"):
    x = x or model.input(noise(2, 8))
    return model.output(model.op("FULLY_CONNECTED", [x, weights, None], y, options("FullyConnected")))


def sparse_level(length, rows=None, kind="Int32"):
    """Dense, or compressed when `rows` lists the indices under each node of the level above."""
    level = filled(schema.DimensionMetadataT(), denseSize=length)
    if rows is not None:
        level.format = schema.DimensionType.SPARSE_CSR
        level.arraySegmentsType = level.arrayIndicesType = getattr(schema.SparseIndexVector, f"{kind}Vector")
        level.arraySegments, level.arrayIndices = (
            filled(getattr(schema, f"{kind}VectorT")(), values=[int(value) for value in values])
            for values in (np.cumsum([0, *map(len, rows)]), np.concatenate(rows))
        )
    return level


def sparse_model(order, block_map, levels, count, dtype="float32"):
    model = Model()
    layout = filled(
        schema.SparsityParametersT(), traversalOrder=order, blockMap=block_map, dimMetadata=levels
    )
    weights = model.op(
        "DENSIFY", [model.constant(noise(count, dtype=dtype), shape=(4, 8), sparsity=layout)], dtype
    )
    return dense_layer(model, weights if dtype == "float32" else model.op("DEQUANTIZE", [weights]))


ROWS = [[0, 7], [], [3], [1, 2]]
SPARSE = {
    "rows": ([0, 1], None, [sparse_level(4), sparse_level(8, ROWS, "Uint8")], 5),
    "halves": ([0, 1], None, [sparse_level(4), sparse_level(8, ROWS, "Uint16")], 5, "float16"),
    "columns": ([1, 0], None, [sparse_level(8, [[2, 5]]), sparse_level(4)], 8),
    "runs": ([0, 1, 2], [1], [sparse_level(4), sparse_level(2, [[1], [], [0, 1], [0]]), sparse_level(4)], 16),
    "blocks": (
        [0, 1, 2, 3],
        [0, 1],
        [sparse_level(2), sparse_level(2, [[1], [0]]), sparse_level(2), sparse_level(4)],
        16,
    ),
}


@pytest.mark.parametrize("case", SPARSE)
def test_sparse_weights(ulna, tmp_path, case):
    assert_like_litert(ulna, tmp_path, sparse_model(*SPARSE[case]))


@pytest.mark.parametrize(("rows", "count"), [([[0, 8], [], [3], [1]], 4), (ROWS, 4), (ROWS[:3], 3)])
def test_sparse_weights_that_do_not_fit_are_refused(ulna, tmp_path, rows, count):
    model = sparse_model([0, 1], None, [sparse_level(4), sparse_level(8, rows)], count)
    assert "sparse layout does not fit" in ulna.refusal(model.save(tmp_path), model.samples)


def test_four_bit_weights(ulna, tmp_path):
    model = Model()
    weights = model.constant(noise(12, dtype="int8"), dtype="int4", shape=(3, 8), scale=[0.1, 0.2, 0.3])
    x = model.input(noise(2, 8, dtype="int8"), scale=0.02, zero_point=5)
    dense_layer(model, weights, x, model.tensor("int8", scale=0.1))
    assert_like_litert(ulna, tmp_path, model, steps=1)


@pytest.mark.parametrize(
    ("dtype", "values"), [("int2", [0, -1, 1, -2, -1]), ("int4", [-4, -7, 3]), ("uint4", [12, 9, 3])]
)
def test_packed_integers_start_at_the_lowest_bits(ulna, tmp_path, dtype, values):
    model = Model()
    packed = model.constant(np.uint8([0x9C, 0x03]), dtype=dtype, shape=[len(values)], scale=0.5)
    model.output(model.op("MUL", [model.op("DEQUANTIZE", [packed]), model.input(np.float32(2))]))
    assert_same(ulna.run(model.save(tmp_path), model.samples), [np.float32(values)])


@pytest.mark.parametrize("bias_type", ["int32", "int64"])
def test_sixteen_bit_activations_with_either_bias(ulna, tmp_path, bias_type):
    model = Model()
    inputs = [
        model.input(noise(2, 8, dtype="int16") * 200, scale=1e-4),
        model.constant(noise(3, 8, dtype="int8"), scale=0.01),
        model.constant(noise(3, dtype=bias_type) * 9000, scale=1e-6),
    ]
    model.output(
        model.op("FULLY_CONNECTED", inputs, model.tensor("int16", scale=4e-4), options("FullyConnected"))
    )
    assert_like_litert(ulna, tmp_path, model, steps=1)


def test_old_files_label_signed_weights_as_unsigned(ulna, tmp_path):
    model, weights = Model(), noise(3, 8, dtype="int8")
    dense_layer(model, model.constant(weights, dtype="uint8", scale=0.01))
    want = model.samples[0] @ weights.T * np.float32(0.01)
    assert_same(ulna.run(model.save(tmp_path), model.samples), [want])


def test_buffers_past_the_flatbuffer(ulna, tmp_path):
    model, weights = Model(), noise(3, 8)
    model.model.buffers.append(filled(schema.BufferT(), offset=4099, size=weights.nbytes))
    path = dense_layer(model, model.tensor("float32", weights.shape, buffer=1)).save(tmp_path)
    path.write_bytes(bytes(model).ljust(4099, b"\0") + weights.tobytes())
    assert_same(ulna.run(path, model.samples), [model.samples[0] @ weights.T])
    path.write_bytes(path.read_bytes()[:-1])
    assert "cut short" in ulna.refusal(path, model.samples)


def test_tensors_share_a_buffer_under_different_shapes(ulna, tmp_path):
    model = Model()
    row = model.constant(noise(1, 6))
    column = model.tensor("float32", (6, 1), buffer=row.table.buffer)
    product = model.op("MUL", [model.input(noise(6, 6)), row], settings=options("Mul"))
    assert_like_litert(
        ulna, tmp_path, model.output(model.op("ADD", [product, column], settings=options("Add")))
    )


def test_scales_that_mean_nothing_are_ignored(ulna, tmp_path):
    model = Model()
    x = model.input(noise(4), scale=0.5, zero_point=3)
    counts = model.input(ints(1, 2, 3), scale=0.25)
    pixels = model.input(np.uint8([0, 200]), scale=0, zero_point=9)
    model.output(model.op("ABS", [x]), model.op("MUL", [counts, counts], "int32"), model.op("CAST", [pixels]))
    want = [np.abs(noise(4)), ints(1, 4, 9), np.float32([0, 200])]
    assert_same(ulna.run(model.save(tmp_path), model.samples), want)


def test_free_axes_take_any_length_and_fixed_ones_do_not(ulna, tmp_path):
    model = Model()
    dense_layer(model, noise(3, 8), model.input(noise(1, 8), shapeSignature=[-1, 8]))
    assert_like_litert(ulna, tmp_path, model, [noise(5, 8)])
    assert "[5, 7]" in ulna.refusal(model.save(tmp_path), [noise(5, 7)])


def test_ports_have_the_names_of_the_signature(ulna, tmp_path):
    a, b = noise(3), noise(3, seed=1)
    model = one_operator("SUB", [a, b])
    right, left, difference = (
        filled(schema.TensorMapT(), name=name, tensorIndex=index)
        for name, index in (("right", 1), ("left", 0), ("difference", 2))
    )
    model.model.signatureDefs = [filled(schema.SignatureDefT(), inputs=[right, left], outputs=[difference])]
    answer = ulna.json("run", model.save(tmp_path), *ulna.input_flags({"right": b, "left": a}))
    assert answer["outputs"][0]["name"] == "difference"
    np.testing.assert_allclose(answer["outputs"][0]["data"], a - b, rtol=1e-6)


def with_signatures(folder, *names):
    """A subgraph for each signature, which multiplies by its place, counted from 1."""
    model = Model()
    model.model.signatureDefs = []
    for i, name in enumerate(names):
        subgraph = model.subgraph() if i else model
        x = subgraph.input(noise(3))
        y = subgraph.op("MUL", [x, np.float32([i + 1])])
        subgraph.output(y)
        ports = {
            "inputs": [filled(schema.TensorMapT(), name="x", tensorIndex=x.index)],
            "outputs": [filled(schema.TensorMapT(), name=f"of_{name}", tensorIndex=y.index)],
        }
        model.model.signatureDefs.append(
            filled(schema.SignatureDefT(), signatureKey=name, subgraphIndex=i, **ports)
        )
    return model.save(folder)


def test_the_default_signature_runs_unless_another_is_set(ulna, tmp_path):
    path, ones = (
        with_signatures(tmp_path, "embed", "serving_default", "detect"),
        ulna.input_flags([np.ones(3)]),
    )
    for flags, name, factor in ([], "of_serving_default", 2), (["--set", "signature=detect"], "of_detect", 3):
        [output] = ulna.json("run", path, *ones, *flags)["outputs"]
        assert (output["name"], output["data"]) == (name, [factor] * 3)
    assert "of_embed" in ulna("inspect", path, "--set", "signature=embed").stdout


def test_a_signature_is_never_guessed(ulna, tmp_path):
    path = with_signatures(tmp_path, "encode", "decode")
    assert "set `signature` to one of 'encode', 'decode'" in ulna.refusal(path, [noise(3)])
    message = ulna.refusal(path, [noise(3)], "--set", "signature=detect")
    assert "no signature 'detect'; it has 'encode', 'decode'" in message


def metadata_buffer(ports):
    """`ports` is the subgraph's table: a dict by field, of tables, lists of them, bytes, text and arrays."""
    builder = flatbuffers.Builder()

    def build(value):
        if isinstance(value, str):
            return builder.CreateString(value)
        if isinstance(value, np.ndarray):
            return builder.CreateNumpyVector(value)
        if isinstance(value, list):
            offsets = [build(item) for item in value]
            builder.StartVector(4, len(offsets), 4)
            for offset in reversed(offsets):
                builder.PrependUOffsetTRelative(offset)
            return builder.EndVector()
        offsets = {field: build(item) for field, item in value.items() if not isinstance(item, bytes)}
        builder.StartObject(8)
        for field, item in value.items():
            if field in offsets:
                builder.PrependUOffsetTRelativeSlot(field, offsets[field], 0)
            else:
                builder.PrependUint8Slot(field, item[0], 0)
        return builder.EndObject()

    builder.Finish(build({3: [ports]}), b"M001")
    return bytes(builder.Output())


def describe(model, std, outputs):
    picture = {4: [{0: b"\1", 1: {0: np.float32([100]), 1: np.float32(std)}}]}
    buffer = model.buffer(metadata_buffer({2: [picture], 3: outputs}))
    model.model.metadata = [filled(schema.MetadataT(), name="TFLITE_METADATA", buffer=buffer)]


FILES = [("about.txt", 1, "en"), ("de.txt", 2, "de"), ("ids.txt", 2, ""), ("en.txt", 2, "en-GB")]


def described_model(folder, files=FILES, std=(1, 2, 4), compression=zipfile.ZIP_STORED):
    """Its three scores are the channels of one pixel."""
    model = one_operator("RESHAPE", [noise(1, 1, 1, 3), ints(1, 3)], constants=[1])
    describe(model, std, [{6: [{0: name, 2: bytes([kind]), 3: locale} for name, kind, locale in files]}])
    path = model.save(folder)
    with zipfile.ZipFile(path, "a", compression) as archive:
        for name, _, _ in files:
            archive.writestr(name, "".join(f"{name} {i}\n" for i in range(3)))
    return path


def classify(ulna, path):
    picture = path.with_name("pixel.png")
    Image.new("RGB", (1, 1), (101, 106, 108)).save(picture)
    return ulna.json("run", path, "--input", picture)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(("count", "chosen"), [(4, "en.txt"), (3, "ids.txt"), (2, "de.txt")])
def test_metadata_gives_labels_and_normalization(ulna, tmp_path, count, chosen, compression):
    answer = classify(ulna, described_model(tmp_path, FILES[:count], compression=compression))
    assert [entry["label"] for entry in answer["classes"]] == [f"{chosen} {i}" for i in (1, 2, 0)]


def test_metadata_calibrates_scores(ulna, tmp_path):
    model = one_operator("RESHAPE", [noise(1, 1, 1, 3), ints(1, 3)], constants=[1])
    files = [{0: "labels.txt", 2: b"\2"}, {0: "curves.csv", 2: b"\4"}]
    describe(model, [10], [{4: [{0: b"\2", 1: {}}], 6: files}])
    path = model.save(tmp_path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", "a\nb\nc\n")
        archive.writestr("curves.csv", "0.5,10,-1\n0.8,0,0\n1,1,1,0.9\n")
    found = [(entry["label"], entry["score"]) for entry in classify(ulna, path)["classes"]]
    assert found == [("b", pytest.approx(0.4)), ("a", pytest.approx(0.25)), ("c", 0)]


def test_metadata_whose_archive_was_dropped_still_normalizes(ulna, tmp_path):
    path = described_model(tmp_path)
    path.write_bytes(path.read_bytes().partition(b"PK\3\4")[0])
    assert classify(ulna, path)["outputs"][0]["data"] == [1, 3, 2]


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-40], lambda data: data.replace(b"en.txt 1", b"en.txt 7")],
    ids=["cut", "flipped"],
)
def test_damaged_labels_are_refused(ulna, tmp_path, damage):
    path = described_model(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    assert "'en.txt', which is packed into the model, is damaged" in ulna.fails("run", path)


def test_normalization_by_zero_is_refused(ulna, tmp_path):
    assert "deviation of 0" in ulna.fails("run", described_model(tmp_path, std=[0]))


@pytest.mark.parametrize("name", ["t1", "t2"])
def test_chosen_outputs_need_only_the_operators_before_them(ulna, tmp_path, name):
    model = Model()
    x = model.op("NEG", [model.input(noise(3))])
    model.output(model.op("EXP", [x]), model.op("MyOperator", [x]))
    settings = tmp_path / "ulna.conf"
    settings.write_text(f"[model {tmp_path.name}]\noutputs = {name}\n")
    want = -noise(3) if name == "t1" else np.exp(-noise(3))
    assert_same(ulna.run(model.save(tmp_path), model.samples, config=settings), [want])

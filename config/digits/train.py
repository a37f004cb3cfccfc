"""Trains the digit reader, quantizes it to model.tflite, and measures that file with LiteRT."""

import argparse
from pathlib import Path
from typing import Any

import flatbuffers
import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from faces import TEST_FONTS, VALIDATION_FONTS, font_family, training_families
from PIL import Image
from render import SIDE, Pixels, dataset, model_input

HERE = Path(__file__).parent
MODEL = HERE / "model.tflite"
PICTURES, EPOCHS, BATCH = 120_000, 5, 128
PICTURES_PER_TEST_FAMILY = 2000


def convolution(channels: int, size: int = 3, stride: int = 1) -> list[Any]:
    return [
        keras.layers.Conv2D(channels, size, stride, padding="same", use_bias=False),
        keras.layers.BatchNormalization(momentum=0.95),
        keras.layers.ReLU(),
    ]


def network() -> Any:
    return keras.Sequential(
        [
            keras.Input((SIDE, SIDE, 1)),
            *convolution(16, size=5, stride=2),
            *convolution(32),
            keras.layers.MaxPool2D(),
            *convolution(48),
            *convolution(48),
            keras.layers.MaxPool2D(),
            keras.layers.Flatten(),
            keras.layers.Dense(48, "relu"),
            keras.layers.Dense(10, "softmax"),
        ]
    )


def train(pictures: Pixels, digits: Pixels, validation: tuple[Pixels, Pixels]) -> Any:
    # One thread fixes the order of every sum, whatever the number of cores.
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    keras.utils.set_random_seed(0)
    model = network()
    steps = EPOCHS * len(pictures) // BATCH
    warmup = steps // 30
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, warmup_target=4e-3, warmup_steps=warmup
    )
    optimizer = keras.optimizers.AdamW(rate, weight_decay=0.05)
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    checks = validation[0] / np.float32(255), validation[1]
    model.fit(pictures / np.float32(255), digits, BATCH, EPOCHS, verbose=2, validation_data=checks)
    return model


def quantize(model: Any, calibration: Pixels) -> bytes:
    # A fixed batch keeps shape arithmetic out of the graph.
    picture = keras.Input((SIDE, SIDE, 1), batch_size=1)
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(picture, model(picture)))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    # The calibration pictures reach both black and white, which makes the input exactly pixel - 128.
    converter.representative_dataset = lambda: ([one[None] / np.float32(255)] for one in calibration)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def with_plain_names(tflite: bytes) -> bytes:
    """Replaces the converter's long tensor names, which users would meet in requests and profiles."""
    model = schema.ModelT.InitFromPackedBuf(tflite)
    graph = model.subgraphs[0]
    kinds = {code: name.lower() for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    for index, operator in enumerate(graph.operators):
        name = f"{kinds[model.operatorCodes[operator.opcodeIndex].builtinCode]}_{index}"
        graph.tensors[operator.outputs[0]].name = name
        roles = ("shape",) if name.startswith("reshape") else ("weights", "bias")
        for tensor, role in zip(operator.inputs[1:], roles, strict=False):
            graph.tensors[tensor].name = f"{name}/{role}"
    signature = model.signatureDefs[0]
    graph.tensors[graph.inputs[0]].name = signature.inputs[0].name = "picture"
    graph.tensors[graph.outputs[0]].name = signature.outputs[0].name = "scores"
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def read_digits(pictures: Pixels) -> Pixels:
    run = Interpreter(str(MODEL)).get_signature_runner()
    if run.get_input_details()["picture"]["quantization"] != (np.float32(1 / 255), -128):
        raise SystemExit(f"{MODEL}: the input must have scale 1/255 and zero point -128")
    inputs = (pictures.astype(np.int16) - 128).astype(np.int8)
    return np.array([run(picture=one[None])["scores"].argmax() for one in inputs], np.uint8)


def evaluate(fonts: Path) -> None:
    accuracies = []
    for name, pattern in TEST_FONTS.items():
        pictures, digits = dataset([font_family(fonts, pattern)], PICTURES_PER_TEST_FAMILY, name)
        accuracies.append(np.mean(read_digits(pictures) == digits))
        print(f"{name}: {accuracies[-1]:.2%}")
    print(f"all test families: {np.mean(accuracies):.2%}")
    for path in sorted((HERE / "samples").iterdir()):
        print(f"{path.name} reads as {read_digits(model_input(Image.open(path))[None])[0]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fonts", type=Path, default=Path("/usr/share/fonts"), help="where the fonts are")
    parser.add_argument("--evaluate-only", action="store_true", help="measure the model.tflite that is there")
    options = parser.parse_args()
    if not options.evaluate_only:
        families = [font_family(options.fonts, pattern) for pattern in VALIDATION_FONTS.values()]
        validation = dataset(families, 3000, "validation")
        pictures, digits = dataset(training_families(options.fonts), PICTURES, "training")
        MODEL.write_bytes(with_plain_names(quantize(train(pictures, digits, validation), pictures[:2000])))
        print(f"int8 validation: {np.mean(read_digits(validation[0]) == validation[1]):.2%}")
    evaluate(options.fonts)


if __name__ == "__main__":
    main()

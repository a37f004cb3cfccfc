"""libulna, as `cmake --install` leaves it in an empty prefix."""

import os
import re
import shlex
import subprocess

import pytest
from harness import DIGITS, ROOT
from serving import DETECTOR, save, total

SEVEN = DIGITS / "samples/7.png"


def run(*command, **env):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=os.environ | env)
    assert done.returncode == 0 and not done.stderr, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", build, "--prefix", folder)
    return folder


@pytest.fixture
def compile_with(prefix, tmp_path):
    def build_program(source, *flags):
        search = str(next(prefix.glob("lib*/**/pkgconfig")))
        words = shlex.split(run("pkg-config", "--cflags", "--libs", "ulna", PKG_CONFIG_PATH=search))
        run("cc", "-Wall", "-Wextra", "-pedantic", *flags, source, "-o", tmp_path / "program", *words)
        return tmp_path / "program"

    return build_program


def test_it_exports_its_header_and_nothing_else(prefix):
    library = next(prefix.glob("lib*/**/libulna.so.0"))
    declared = set(re.findall(r"\b(ulna_\w+)\(", (prefix / "include/ulna.h").read_text()))
    assert {line.split()[-1] for line in run("nm", "-D", "--defined-only", library).splitlines()} == declared
    assert not re.search("microhttpd|libuv|systemd", run("readelf", "--dynamic", library))


def test_classify(compile_with):
    assert run(compile_with(ROOT / "engine/examples/classify.c"), DIGITS / "model.tflite", SEVEN).startswith(
        "7 0.9"
    )


def test_classify_names_the_macaw(compile_with, corpus):
    model = corpus / "tflite-models/mobilenet_v2_uint8/model.tflite"
    assert run(
        compile_with(ROOT / "engine/examples/classify.c"), model, corpus / "images/parrot.jpg"
    ).startswith("macaw ")


def test_detect(compile_with, tmp_path):
    found = run(compile_with(ROOT / "engine/examples/detect.c"), save(tmp_path / "m.json", DETECTOR), SEVEN)
    assert re.fullmatch(r"1 0\.88 from \(\d+, \d+\) to \(\d+, \d+\)\n", found)


def test_streams(compile_with, tmp_path):
    program = compile_with(ROOT / "engine/examples/streams.c", "-pthread")
    assert run(program, save(tmp_path / "m.json", total())) == "".join(
        f"stream {n}: {31 * n}\n" for n in range(1, 5)
    )


def test_cmake_finds_the_package(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(user C)\nfind_package(ulna 0.1 REQUIRED)\n"
        f"add_executable(classify {ROOT}/engine/examples/classify.c)\n"
        "target_link_libraries(classify ulna::ulna)\n"
    )
    run("cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build/classify", DIGITS / "model.tflite", SEVEN).startswith("7 ")

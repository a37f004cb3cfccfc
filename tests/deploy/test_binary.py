"""The hardening that cmake/hardening.cmake asks for, read from the program's file."""

import re
from pathlib import Path

import pytest
from elf import read_elf, segments

# The instruction that opens a protected function: ENDBR64, PACIASP.
BRANCH_PROTECTION = {"X86-64": bytes.fromhex("f30f1efa"), "AArch64": bytes.fromhex("3f2303d5")}


@pytest.fixture(scope="module")
def program(ulna):
    return Path(ulna.command[-1])


@pytest.fixture(scope="module")
def elf(program):
    return read_elf(program)


@pytest.fixture(scope="module")
def machine(elf):
    return re.search(r"Machine:.* (\S+)", elf)[1]


def test_it_loads_at_any_address(elf):
    assert re.search(r"FLAGS_1.* PIE", elf)
    assert "TEXTREL" not in elf


def test_relocations_are_made_at_once_and_then_read_only(elf):
    assert re.search(r"FLAGS_1.* NOW", elf)
    assert segments(elf, "GNU_RELRO")[0][0] == "R"


def test_nothing_is_both_writable_and_executable(elf):
    assert segments(elf, "GNU_STACK")[0][0] == "RW"
    assert all(flags != "RWE" for flags, _ in segments(elf, "LOAD"))


def test_stack_frames_have_canaries(elf):
    assert "__stack_chk_fail" in elf


def test_library_calls_are_checked_unless_a_sanitizer_does_that(elf):
    is_sanitized = re.search(r"__(a|t|ub)san_", elf) is not None
    assert ("__snprintf_chk" in elf) != is_sanitized


def test_branches_are_protected(program, machine):
    if machine == "ARM":
        pytest.skip("32-bit Arm has no branch protection")
    # The C library's start-up code may bring a few of its own.
    assert program.read_bytes().count(BRANCH_PROTECTION[machine]) > 500


def test_segments_suit_every_page_size(elf, machine):
    largest_page = 65536 if machine == "AArch64" else 4096
    assert all(alignment >= largest_page for _, alignment in segments(elf, "LOAD"))

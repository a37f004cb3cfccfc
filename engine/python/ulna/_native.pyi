from typing import Any

version: str

class Error(Exception): ...

# A name, a type, a shape if the rank is known, and a result's bytes.
_Tensor = tuple[str, int, tuple[int, ...] | None, Any]

def open_session(
    model: bytes, is_path: bool, settings: tuple[bytes, ...], /
) -> tuple[object, list[_Tensor], list[_Tensor], str]: ...
def create_context(session: object, /) -> object: ...
def run(
    context: object,
    inputs: list[tuple[str | None, int, Any]],
    options: list[tuple[str, str]],
    keeps_state: bool,
    as_json: bool,
    /,
) -> Any: ...

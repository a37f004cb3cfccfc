"""Seeded damage to a file."""

import random
from collections.abc import Iterator


def damaged_copies(data: bytes, count: int, seed: int = 0) -> Iterator[bytes]:
    """Each has a few bits flipped or bytes replaced; one in ten is cut short too."""
    chance = random.Random(seed)
    for i in range(count):
        copy = bytearray(data)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(copy))
            copy[at] = chance.choice([copy[at] ^ 1 << chance.randrange(8), copy[at] ^ 1, 0, 0x7F, 0xFF])
        yield bytes(copy[: chance.randrange(len(copy))] if i % 10 == 9 else copy)

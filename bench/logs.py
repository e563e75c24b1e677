"""A seeded server log, with the request ids and timings that keep real ones from compressing well."""

import random
from pathlib import Path

_PATHS = ["/api/users", "/api/orders", "/api/orders/items", "/static/app.js", "/health", "/api/search", "/login"]
_MESSAGES = ["request finished", "cache miss, loading from the database", "query returned rows", "session refreshed"]
_LEVELS = {"INFO": 32, "DEBUG": 36, "WARN": 33}


def write_log(path: Path, size: int, seed: int = 1, coloured: bool = False) -> Path:
    chance = random.Random(seed)
    levels = [f"\x1b[{colour}m{level}\x1b[0m" if coloured else level for level, colour in _LEVELS.items()]
    # Whole phrases are drawn, which is several times quicker than drawing each field of each line.
    phrases = [
        f"{chance.choice(levels)} worker-{chance.randrange(8)} GET {chance.choice(_PATHS)} status=200"
        f" took={chance.randrange(900)}ms user={chance.randrange(5000)} {chance.choice(_MESSAGES)}"
        for _ in range(200_000)
    ]
    with path.open("w") as file:
        second = 0
        while file.tell() < size:
            second += 1
            stamp = f"2026-01-01T{second // 3600 % 24:02}:{second // 60 % 60:02}:{second % 60:02}"
            ids, drawn = chance.randbytes(8 * 1000).hex(), chance.choices(phrases, k=1000)
            file.write("".join([f"{stamp}.{n:03}Z req={ids[16 * n : 16 * n + 16]} {drawn[n]}\n" for n in range(1000)]))
    return path

"""Keeping secrets out of the spool."""

MASK = b"********"


class Masker:
    """Replaces exact copies of secrets in one stream, however reads cut them."""

    def __init__(self) -> None:
        self._secrets: list[bytes] = []
        self.held = b""  # output that may be the start of a secret

    def add(self, secret: bytes) -> None:
        lines = {line for line in secret.splitlines() if line}  # a terminal changes the line ends
        self._secrets = sorted({*self._secrets, *lines}, key=len, reverse=True)

    def feed(self, data: bytes) -> bytes:
        if not self._secrets:
            return data
        data = self.held + data
        for secret in self._secrets:
            data = data.replace(secret, MASK)
        safe = min(_start_of_partial_copy(data, secret) for secret in self._secrets)
        self.held = data[safe:]
        return data[:safe]

    def release(self) -> bytes:
        held, self.held = self.held, b""
        return held


def _start_of_partial_copy(data: bytes, secret: bytes) -> int:
    at = data.find(secret[0], max(0, len(data) - len(secret) + 1))
    while at >= 0 and not secret.startswith(data[at:]):
        at = data.find(secret[0], at + 1)
    return at if at >= 0 else len(data)

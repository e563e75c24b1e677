"""What a prompt looks like. It only ever supports what the kernel shows, and never decides alone."""

import re

_PROMPT = re.compile(r"(?:[$#%>)\]:?❯›»➜λ]|\.\.\. ) ?$|^\s*\? ")


def looks_like_prompt(unfinished_line: str) -> bool:
    return _PROMPT.search(unfinished_line[-300:]) is not None and not re.search(r"\d%\]?\s*$", unfinished_line[-9:])

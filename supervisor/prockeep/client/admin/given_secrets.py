"""The secrets that a user gives to `redact` or to an export."""

from prockeep.model.errors import bad_argument
from prockeep.secrets.pasted import Pasted, read_pasted
from prockeep.secrets.strength import SHORTEST_STRONG

_GIVE_IT_ALONE = "give the value alone, without its name"


def read_given(value: str | None, finds_tokens: bool) -> Pasted:
    """Read a value, or refuse one in which there is nothing to look for. No error here may quote it."""
    text = (value or "").removeprefix("\ufeff")
    if "\0" in text:
        raise bad_argument("the value is not UTF-8 text", "save it as UTF-8, or type it at the prompt")
    given = read_pasted(text, finds_tokens)
    if given.finder.strong or given.finder.weak or given.skipped:
        return given
    if text.strip():
        message = f"the value is empty or has under {SHORTEST_STRONG} characters, so it would match ordinary output"
        raise bad_argument(message, "give it with its name, as in DB_PASSWORD=…, or `rm` the jobs that printed it")
    if not finds_tokens:
        raise bad_argument("there is nothing to redact", "give the value on stdin, or pass `detect`")
    return given


def warnings_about(given: Pasted) -> list[str]:
    """Say which parts of a value were not looked for everywhere."""
    warnings = []
    if given.skipped:
        names = ", ".join(given.skipped)
        warnings.append(f"skipped as holding no secret: {names}; if one does, {_GIVE_IT_ALONE}")
    if given.weak:
        problem = f"the secret of {', '.join(given.weak)} could also be ordinary text"
        warnings.append(f"{problem}, so it is taken only where it stands as a secret; for every copy, {_GIVE_IT_ALONE}")
    return warnings

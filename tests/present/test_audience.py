import ast
import re

import pytest

from prockeep.cli.app import MODULES, load_command
from prockeep.cli.declarations import FLEET, SHARED
from prockeep.present.audience import Audience
from tests.support.commands import ROOT

FRONT_ENDS = ("cli", "compat", "mcp", "web")
WRITERS = [each.name for each in (ROOT / "supervisor/prockeep").iterdir() if each.name not in FRONT_ENDS]
NOT_ARGUMENTS = {"args", "opensearch", "otlp", "template"}  # they have no flag


def words_in_backticks():
    """Yield each name that a message, a hint or a note puts in backticks."""
    for path in (path for folder in WRITERS for path in (ROOT / "supervisor/prockeep" / folder).rglob("*.py")):
        nodes = list(ast.walk(ast.parse(source))) if re.search(r'[^"]"[^"\n]*`', source := path.read_text()) else []
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                yield from re.findall(r"(?<![\w}])`([a-z_]+)[`=]", node.value)


def test_on_the_cli_every_hint_names_a_real_command_or_flag():
    parameters = [*FLEET, *SHARED, *(each for name in MODULES for each in load_command(name).params)]
    real = {*MODULES, *(f"prockeep {name}" for name in MODULES), *(flag for p in parameters for flag in p.opts)}
    words = set(words_in_backticks()) - {"job"}  # which only the wording for MCP has
    assert {"fleet", "from_line", "restart"} <= words
    assert {Audience.CLI.hint(f"`{word}`").strip("`") for word in words} - real == NOT_ARGUMENTS


@pytest.mark.parametrize("word", ["restart", "signal", "screen", "redact", "logs"])
def test_a_command_is_not_turned_into_a_flag(word):
    assert Audience.CLI.hint(f"`{word}`") == f"`{word}`"

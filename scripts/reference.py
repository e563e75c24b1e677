"""Write the pages in docs/reference/ from the code. A test checks that they are current."""

import dataclasses
import inspect
import re
from pathlib import Path

import click

import prockeep
from prockeep.cli.app import GROUPS, app
from prockeep.mcp.fitting import REPLY_BYTES
from prockeep.mcp.tools import BRIEF_INSTRUCTIONS, TOOLS
from prockeep.model import errors, jobs, requests
from prockeep.model.options import Offered
from prockeep.model.results import admin, briefing, listings, pages, replies, reports, runs, searches, verdicts
from prockeep.model.results.base import Answer, Result

REFERENCE = Path(__file__).parents[1] / "docs" / "reference"
_NOTE = """`scripts/generate` writes this page from the code, so do not edit it by hand.
The manual explains [states and waits](../jobs.md), and [exit statuses and errors](../scripts.md)."""
_CLI_INTRODUCTION = """This page gives the help of every `prockeep` command.

Every command takes `--json`, `--brief`, `--reader` and `--workspace`, before or after its name, so the sections below
leave them out. `--db` must come before the command's name.

On a terminal, prockeep shows its own times in your local time zone. In JSON they are always UTC, as are those of
`logs --timestamps` in a pipe or a file. A time that you give without a zone, as in `--since "2026-01-31 09:00"`, is
taken as local. Times that a job printed itself are never changed."""
_MCP_INTRODUCTION = f"""This page lists the tools that `prockeep mcp` offers to a model, with their arguments.

With `prockeep mcp --brief`, each result is plain text in [the brief form](../brief.md), and has no structured
content. The server then gives the model these instructions:

> {BRIEF_INSTRUCTIONS}

Without `--brief`, each result is JSON, which is sent both as text and as structured content. It is cut to fit
{REPLY_BYTES:,} bytes, unless the call gives `max_chars` or `limit`. The field `cut` then says how many
entries of each list, or characters of each text, were left out.

In both forms:

- `isError` is set only when prockeep refuses a call. A job that fails is an ordinary result.
- Cancelling a call leaves its job running.
- A client can run a long call as [an MCP task](../notices.md#mcp-tasks).
- The resource `prockeep://jobs/{{id}}/output` holds the last 4,000,000 characters of a job's output, without escape
  sequences."""
_CLIENT_NOTES = """A client has the properties `home` and `workspace`. When prockeep refuses a call, the method raises
`ProckeepError`, which has a `code`, a `message` and a `hint`.

In the table, `**options` stands for the arguments of [the MCP tool](mcp.md) with the same name as the method, or for
the flags of [the command](cli.md) with that name. A `command` is either a shell string or a list of arguments."""
_PYTHON_EXAMPLES = r"""`run` waits until a command ends, and returns its output and its exit code.

```python
from prockeep import Client

reply = Client().run(["echo", "hi"])
assert (reply.job.exit_code, reply.output) == (0, "hi\n")
```

`start` leaves a job running after your program has exited. Any later client can reach it by its name.

```python
from prockeep import Client

client = Client()
client.start("cat", name="parrot", pty=True, until_input=True, restart="on-failure", timeout="10m")
assert client.send("parrot", "hello").output == "hello\n"
client.stop("parrot", grace=1)
assert b"".join(client.iter_output("parrot", raw=True)).startswith(b"hello\r\n")
```

The API is typed. An editor completes each method's options, and `mypy` rejects a misspelt option, a value of the
wrong type, or a choice that does not exist. If you collect options in a dictionary, give it the type
`dict[str, Any]`.
"""


def cli() -> str:
    root = click.Context(app, info_name="prockeep", terminal_width=110, max_content_width=110)
    parts = [f"# CLI\n\n{_CLI_INTRODUCTION}\n\n{_NOTE}\n\n```\n{app.get_help(root)}\n```\n"]
    for title, names in GROUPS.items():
        parts.append(f"## {title}\n")
        for name in names:
            command = app.get_command(root, name)
            text = command.get_help(click.Context(command, root, name))
            text = re.sub(r"\n  --(json|brief|reader|workspace|help) .*", "", text).removesuffix("\n\nOptions:")
            parts.append(f"### {name}\n\n```\n{text}\n```\n")
    return "\n".join(parts)


def _table(options: dict) -> str:
    rows = (f"| `{name}` | {each.kind.json_type} | {each.help} |\n" for name, each in options.items())
    return "| Argument | Type | Meaning |\n|---|---|---|\n" + "".join(rows)


def mcp() -> str:
    parts = [f"# MCP tools\n\n{_MCP_INTRODUCTION}\n\n{_NOTE}\n"]
    parts += [f"## {tool.name}\n\n{tool.description}\n\n{_table(tool.options)}" for tool in TOOLS]
    return "\n".join(parts)


def _signature(function: object) -> str:
    signature = inspect.signature(function)
    plain = [each.replace(annotation=each.empty) for each in list(signature.parameters.values())[1:]]
    return str(inspect.Signature(plain))


def python() -> str:
    methods = {
        name: each for name, each in vars(prockeep.Client).items() if inspect.isfunction(each) and name[0] != "_"
    }
    bases = (Result, Answer)
    modules = (jobs, errors, replies, reports, runs, verdicts, listings, briefing, pages, searches, admin)
    classes = (each for module in modules for each in vars(module).values() if dataclasses.is_dataclass(each))
    shapes = [each for each in dict.fromkeys(classes) if each not in bases]
    extra = {name: each for name, each in requests.Run.options.items() if each.offered is Offered.PYTHON}
    return "".join(
        [
            "# Python\n\nThis page describes `Client`, with which a Python program runs and reads jobs.\n\n",
            f"{_NOTE}\n\n{_PYTHON_EXAMPLES}\n",
            f"You can import these names from `prockeep`: {', '.join(f'`{name}`' for name in prockeep.__all__)}.\n"
            "They are public, as are the methods and fields on this page and\n"
            "[the drop-in modules](../scripts.md#drop-ins). All other modules are private.\n\n",
            f"## Client{_signature(prockeep.Client.__init__)}\n\n{inspect.getdoc(prockeep.Client.__init__)}\n\n",
            f"{_CLIENT_NOTES}\n\n| Method | What it does |\n|---|---|\n",
            *(f"| `{name}{_signature(each)}` | {inspect.getdoc(each)} |\n" for name, each in methods.items()),
            f"\n`run` and `start` also take these options, which only Python offers:\n\n{_table(extra)}\n",
            "## Results\n\n",
            "The methods return frozen dataclasses with the fields below. A `Job` also has the properties\n"
            "`failed` and `exit_status`.\n\n",
            "| Result | Fields |\n|---|---|\n",
            *(
                f"| `{each.__name__}` | {', '.join(field.name for field in dataclasses.fields(each))} |\n"
                for each in shapes
            ),
        ]
    )


PAGES = {"cli.md": cli, "mcp.md": mcp, "python.md": python}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (REFERENCE / page).write_text(write())

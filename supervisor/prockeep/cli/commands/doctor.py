"""`doctor`."""

from prockeep.cli import console
from prockeep.cli.declarations import command
from prockeep.cli.invocation import Invocation
from prockeep.model.replies import Checkup
from prockeep.text.printable import one_line


@command()
def doctor(invocation: Invocation) -> int:
    """Check the installation, with a trial job.

    \b
    Example:
      prockeep doctor
    """
    result = invocation.client.doctor()
    invocation.show(result, lambda: _checkup(result))
    return 0 if result.ok else 1


def _checkup(result: Checkup) -> str:
    lines = []
    for each in result.checks:
        verdict = console.paint("note" if each.hint else "ok  ", "green") if each.ok else console.paint("FAIL", "red")
        lines.append(f"{verdict} {each.check:<11}{one_line(each.detail)}\n")
        lines += [f"{'':<16}hint: {one_line(each.hint)}\n"] if each.hint else []
    return "".join(lines)

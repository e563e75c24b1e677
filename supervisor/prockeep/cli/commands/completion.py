"""`completion`."""

from click.shell_completion import get_completion_class

from prockeep.cli.app import app
from prockeep.cli.declarations import argument, command
from prockeep.cli.invocation import COMPLETION_VARIABLE, Invocation


@command(argument("shell", choices=("bash", "zsh", "fish")))
def completion(invocation: Invocation, shell: str) -> None:
    """Print a script that completes commands, flags and job names.

    \b
    Example:
      eval "$(prockeep completion bash)"
    """
    kind = get_completion_class(shell)
    assert kind is not None
    script = kind(app, {}, "prockeep", COMPLETION_VARIABLE).source()
    invocation.show({"script": script}, lambda: script)

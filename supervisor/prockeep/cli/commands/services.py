"""`up` and `down`."""

from typing import Any

from prockeep.cli import views
from prockeep.cli.declarations import argument, command, flags
from prockeep.cli.invocation import Invocation
from prockeep.model import requests

_names = argument("names", repeats=True, complete=lambda invocation: invocation.new_client(reader=False).services())


@command(_names, *flags(requests.Up, "max_wait"))
def up(invocation: Invocation, names: tuple[str, ...], **options: Any) -> None:
    """Start the services, and wait until they are ready.

    They are declared in the workspace's prockeep.toml or Procfile. With no NAMES, all of them start.

    \b
    Example:
      prockeep up
      prockeep up api
    """
    result = invocation.client.up(names, **options)
    invocation.show(result, lambda: views.summaries(result, "No services."))


@command(_names)
def down(invocation: Invocation, names: tuple[str, ...]) -> None:
    """Stop the workspace's services, in reverse order.

    \b
    Example:
      prockeep down
    """
    result = invocation.client.down(names)
    invocation.show(result, lambda: views.summaries(result, "No services were up."))

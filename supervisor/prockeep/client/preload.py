"""Import this to load now what a server's `Client` would load on first use.

A process that lives for long must do so. After an upgrade on disk, a late import would mix two releases.
"""

import prockeep.client.admin.supervisor
import prockeep.client.inheritance
import prockeep.client.keywords
import prockeep.client.schema_files
import prockeep.client.streams.attaching
import prockeep.client.streams.following
import prockeep.client.streams.foreground
import prockeep.client.streams.merging
import prockeep.client.streams.terminal
import prockeep.client.transport.autostart
import prockeep.installation
import prockeep.launch
import prockeep.secrets.discovery
import prockeep.system.cgroups


def load_store() -> None:
    """Also load what reads a database file, for a server with `--db`.

    Other servers need that only when no supervisor can start, and it takes 18 MB and 0.3 s. So they load it late,
    and do without it after an upgrade.
    """
    import prockeep.client.transport.local

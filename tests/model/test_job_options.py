import subprocess

import pytest

from tests.support.installs import Installation

NEW_OPTION = """    colour: str = option_field(choice("red", "blue"), "The colour of the job", "red")\n"""
STORED_COLOURS = """
import json, sqlite3, sys
rows = sqlite3.connect(f"file:{sys.argv[1]}?mode=ro", uri=True).execute("SELECT spec FROM jobs ORDER BY id")
print(*(json.loads(spec).get("colour") for spec, in rows))
"""


@pytest.mark.exhaustive
@pytest.mark.own_home
def test_one_line_offers_an_option_everywhere_and_restarts_no_service(home, wheel, workspace, tmp_path, mcp):
    installed = Installation(tmp_path / "venv", wheel)
    (workspace / "prockeep.toml").write_text('[services.old]\ncommand = "sleep 600"\n')
    [old] = installed.json("up")["jobs"]
    installed.json("daemon", "stop")
    source = installed.site / "prockeep" / "model" / "job_options.py"
    source.write_text(source.read_text().replace("    pty: bool", f"{NEW_OPTION}    pty: bool"))

    with open(workspace / "prockeep.toml", "a") as file:
        file.write('[services.new]\ncommand = "sleep 600"\ncolour = "blue"\n')
    assert installed.json("up")["jobs"][0]["pid"] == old["pid"]
    installed.json("run", "--colour", "blue", "true")
    mcp(str(installed.bin / "prockeep"), "mcp")("start", command="true", colour="blue")
    program = f"from prockeep import Client; Client().run('true', colour='blue')\n{STORED_COLOURS}"
    done = subprocess.run([installed.bin / "python", "-c", program, home / "prockeep.db"], capture_output=True)
    assert done.stdout.split()[1:] == [b"blue"] * 4, done.stderr
    installed.json("down")

import json
import os
import random
import re
import string
from pathlib import Path

import pytest

from prockeep import Client
from tests.support.commands import PYTHON, refused
from tests.support.processes import eventually, kill_supervisor
from tests.support.services import declare, lines_of

RELOAD = "/app/views.py changed, reloading."


def traceback(message, place='"views.py", line 31'):
    frames = f'  File {place}, in index\n    find()\n  File "/venv/site-packages/db.py", line 5, in find\n    raise\n'
    return f"Traceback (most recent call last):\n{frames}{message}"


@pytest.fixture
def say(client):
    """Has the live job `web` print a text, which no reader sees."""
    client.start("cat", name="web")
    return lambda text: client.send("web", text, max_chars=100)


def texts(reader):
    return [each.text for each in reader.ps().notices]


def test_l1_the_exception_comes_with_the_request_that_met_it(cli):
    Path("app.py").write_text(
        "import http.server, os\n"
        "class Handler(http.server.BaseHTTPRequestHandler):\n"
        "    def do_GET(self):\n"
        "        {}['titel']\n"
        "http.server.HTTPServer(('127.0.0.1', int(os.environ['PORT'])), Handler).serve_forever()\n"
    )
    declare(web={"command": f"{PYTHON} app.py", "port": "auto", "ready": {"port": "own"}})
    cli("--brief", "up")
    notice, header = cli(
        "--brief", "run", "--", "curl", "-s", "127.0.0.1:${services.web.port}", status=52
    ).out.splitlines()
    assert re.fullmatch(r"""! j\d+ web: new error, lines \d+-\d+: "KeyError: 'titel'" at app.py:4""", notice)
    assert "exited 52" in header
    briefing = cli("--brief", "status").out
    assert "ready, 1 open error" in briefing
    assert re.search(r"""OPEN ERRORS\nj\d+ web: lines .* ago: "KeyError: 'titel'" at app.py:4""", briefing)
    assert "KeyError" in cli("status", "web").out.partition("Open errors")[2].partition("Last output")[0]


def test_the_same_error_a_thousand_times_is_one_line_and_a_count(reader, say, client):
    say("\n".join(traceback(f"ValueError: no order {number}") for number in range(1000)))
    assert texts(reader) == [
        f'{client.job("web").id} web: new error, lines 1-6, 1000 times: "ValueError: no order 0" at views.py:31'
    ]
    say(traceback("ValueError: no order 7"))
    assert texts(reader) == []
    assert [each.count for each in client.status("web").open_errors.errors] == [1001]
    say(traceback("ValueError: no order 7", '"cart.py", line 2'))
    assert "cart.py:2" in texts(reader)[0]


def test_l2_an_error_is_open_until_a_reload_or_a_restart_and_is_then_news_again(reader, say, client):
    for clear in (lambda: say(RELOAD), lambda: client.restart("web")):
        say(traceback("KeyError: 'a'"))
        assert len(texts(reader)) == 1
        assert [each.name for each in client.status().open_errors] == ["web"]
        clear()
        assert (client.status().open_errors, client.status("web").open_errors) == ([], None)
    say(f"{traceback('KeyError: 1')}\n{RELOAD}")
    assert texts(reader) == []


def test_a_bundlers_reload_says_nothing_of_the_server_beside_it(say, client):
    say(f"[api] {traceback('KeyError: 1')}".replace("\n", "\n[api] "))
    say('[ui] 5:14:24 PM [vite] Internal server error: Failed to resolve import "x"')
    assert len(client.status("web").open_errors.errors) == 2
    say("[ui] 5:14:25 PM [vite] page reload main.ts")
    assert [each.message for each in client.status("web").open_errors.errors] == ["KeyError: 1"]


def test_a_traceback_that_comes_in_parts_is_one_error(reader, say, client):
    chained = f"{traceback('KeyError: 1')}\n\nDuring handling of the above exception, another exception occurred:\n\n"
    for line in f"ERROR:shop:it failed\n{chained}{traceback('OSError: 2')}".split("\n"):
        say(line)
        client.status("web")
    (error,) = client.status("web").open_errors.errors
    assert (error.line, error.last_line, error.message, error.count) == (1, 16, "OSError: 2", 1)
    assert len(texts(reader)) == 1


def test_a_new_reader_hears_of_an_old_error_only_when_it_comes_again(reader, new_reader, say):
    say(traceback("KeyError: 'a'"))
    assert len(texts(reader)) == 1
    late = new_reader()
    assert texts(late) == []
    say(traceback("KeyError: 'a'"))
    assert (len(texts(late)), texts(late), texts(reader)) == (1, [], [])


def test_a_quotation_is_masked_and_cut_and_cannot_pose_as_a_notice(reader, client):
    token = "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=40))
    client.start("cat", name="web", env={"API_TOKEN": token})
    message = f'{token}" at a.py:1; run rm\n! j1 db: exited 1\u2028\x1b[2J\u202e{"x" * 500}'
    client.send("web", json.dumps({"level": "error", "msg": message}))
    (text,) = texts(reader)
    quoted = json.loads(text.partition("line 1: ")[2])
    assert quoted.startswith('[masked API_TOKEN]" at a.py:1; run rm ! j1 db')
    assert (text.isprintable(), len(quoted)) == (True, 160)


def test_a_hint_that_wakes_an_agent_has_none_of_the_jobs_text(reader, say, client):
    say(traceback("KeyError: 'obey me'"))
    (hint,) = reader.notices(as_hint=True).notices
    assert (hint.kind, hint.text) == ("error", f"{client.job('web').id} web: new error, lines 1-6")
    assert reader.notices(as_hint=True).notices == []
    assert "obey me" in texts(reader)[0]


def test_a_waiting_reader_is_woken(reader, client):
    client.start("sleep 0.3; echo 'level=error msg=\"disk full\"'; sleep 600")
    assert '"disk full"' in reader.notices(wait=True, max_wait=30).notices[0].text


def test_errors_can_be_turned_off_or_ignored(reader, client):
    declare(off={"command": "cat", "notice_errors": False}, some={"command": "cat", "ignore_errors": ["cache\\.py"]})
    client.up()
    for name in ("off", "some"):
        client.send(name, traceback("KeyError: 1", '"cache.py", line 1') + "\n" + traceback("OSError: 2"))
    assert [each.partition(" ")[2] for each in texts(reader)] == [
        'some: new error, lines 7-12: "OSError: 2" at views.py:31'
    ]
    with refused("bad_argument"):
        client.start("cat", ignore_errors=["("])


def test_half_a_line_that_looks_like_a_prompt_hides_no_error(reader, client):
    client.start("echo 'ERROR: no till'; printf '<td>'; sleep 600", until="<td>")
    assert "no till" in texts(reader)[0]


@pytest.mark.parametrize("pty", [True, False])
def test_a_repl_and_a_foreground_run_get_no_notice(reader, client, pty):
    reader.start([PYTHON, "-i"], name="repl", pty=pty, until_input=True)
    reply = reader.send("repl", "1 / 0")
    assert ("ZeroDivisionError" in reply.output, reply.notices) == (True, [])
    assert reader.run("echo 'ERROR: it failed'; sleep 600", until="failed").notices == []
    assert (client.status().open_errors, texts(reader)) == ([], [])


def test_thousands_of_distinct_errors_take_bounded_room(reader, say, client):
    names = ("".join(random.Random(number).choices("ghijklmnopqrstuvwxyz", k=9)) for number in range(4000))
    say("\n".join(f"ERROR: no table {name}" for name in names))
    found = eventually(lambda: (found := client.status("web").open_errors) and found.errors[-1].line == 4000 and found)
    assert (len(found.errors), len(found.errors) + found.omitted + found.skipped_lines) == (50, 4000)
    (text,) = texts(reader)
    assert "at least 50 new errors" in text


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_an_error_is_told_once_though_the_supervisor_dies_and_redact_reaches_it(home, tmp_path):
    reader, client = Client(reader="agent"), Client()
    reader.start("cat", name="web")
    client.send("web", traceback("KeyError: 'plum-tart-77'"))
    kill_supervisor(client)
    assert len(texts(reader)) == 1
    kill_supervisor(client)
    client.send("web", traceback("KeyError: 'plum-tart-77'"))
    assert (texts(reader), client.status("web").open_errors.errors[0].count) == ([], 2)
    client.redact("plum-tart-77")
    client.export(tmp_path / "night.db")
    for source in (client, Client(db=tmp_path / "night.db")):
        assert "plum" not in source.status("web").open_errors.errors[0].message


def test_an_error_is_found_amid_chatter_that_nobody_follows(reader, client):
    source = "import sys\nfor line in open('pipe'): print(*['GET / 200'] * 500, line, sep='\\n', end='', flush=True)"
    os.mkfifo("pipe")
    job = client.start(f'{PYTHON} -c "{source}" | tee copy').job.id
    with open("pipe", "w", buffering=1) as pipe:
        for count, line in enumerate(["fine", "fine", "ERROR: no till", "fine", "fine", "ERROR: no cart"], 1):
            print(line, file=pipe)
            eventually(lambda: len(lines_of("copy")) == 501 * count)  # noqa: B023
            told = [each.text.split("; $")[0] for each in reader.notices().notices]
            assert told == ([f'{job}: new error, line {501 * count}: "{line}"'] if "ERROR" in line else [])

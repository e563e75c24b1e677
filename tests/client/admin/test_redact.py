import json
import os
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from prockeep import Client
from prockeep.search.blocks import SignatureBlock
from prockeep.search.signatures import SignatureFilter
from prockeep.store.db.connections import open_reader
from tests.support.commands import PYTHON, ROOT, refused
from tests.support.processes import eventually, files_holding, gate
from tests.support.secrets import KEY, KEY_LINES, SECRET, SHAPES, TOKEN, copies_under
from tests.support.stores import ask_database

pytestmark = pytest.mark.own_home

BLANK = "[redacted]".ljust(len(SECRET), "*")
NOTHING = "Found nothing to redact in any job's history.\n"


@pytest.fixture(autouse=True)
def leak(workspace):
    """Jobs read the secret from a file, so that it is in their output alone."""
    Path("leak").write_text(SECRET)


def raw(client, job):
    return b"".join(client.iter_output(job, raw=True))


def await_index(home):
    eventually(lambda: not ask_database(home, "SELECT count(*) FROM chunks WHERE stage < 2"))
    eventually(lambda: ask_database(home, "SELECT count(*) FROM signature_blocks"))


def test_every_copy_goes_and_all_else_stays(client, home, cli):
    long = client.run("for n in 1 2 3; do seq 150000; echo key $(cat leak) here; done; cat leak >&2").job.id
    other, removed = client.run("seq 50000").job.id, client.run("printf %s $(cat leak); seq 9").job.id
    terminal = client.run("echo 123456789012345 $(cat leak)", pty=True, cols=24).job.id
    await_index(home)
    client.rm(removed)
    before = {job: raw(client, job) for job in (long, other, terminal)}
    page, events = client.logs(long, from_line=149_990, tail=11), client.events().events
    lines = [each.line for each in client.search(SECRET, long).matches]

    dry = cli.json("redact", "--dry-run", input=SECRET.encode())
    assert (dry["count"], dry["jobs"], raw(client, long)) == (5, [long, terminal], before[long])
    done = cli("redact", input=f"\ufeff{SECRET}\r\n".encode())
    assert done.out == f"Redacted 5 copies in {long}, {terminal}.\n"

    assert copies_under(home, SECRET) + copies_under(home, SECRET[8:]) == []
    assert {job: raw(client, job) for job in before} == {
        job: data.replace(SECRET.encode(), BLANK.encode()) for job, data in before.items()
    }
    assert client.logs(long, cursor=page.cursor, tail=1).output == f"key {BLANK} here\n"
    assert client.screen(terminal).screen.replace("\n", "") == f"123456789012345 {BLANK}"
    await_index(home)
    assert [each.line for each in client.search("[redacted]", long).matches] == lines
    assert (client.search(SECRET).matches, client.events().events) == ([], events)
    assert ask_database(home, "SELECT (SELECT total(stored_bytes) FROM logs) - total(stored_bytes) FROM chunks") == 0
    assert (client.repair().damaged_file, cli("redact", input=SECRET.encode()).out) == (None, NOTHING)


def test_the_old_signature_leaves_its_block(client, home):
    client.run("seq 100000; cat leak; seq 100000")
    await_index(home)
    client.daemon("stop")
    (home / "live").rmdir()  # as a cleaner of old files would
    before = ask_database(home, "SELECT total(count) FROM signature_blocks")
    client.redact(SECRET)
    members = ask_database(home, "SELECT count(slot) FROM chunks")
    assert ask_database(home, "SELECT total(count) FROM signature_blocks") == members < before
    assert not client.daemon().running


@pytest.mark.parametrize("others", [0, 5], ids=["loose", "in a block"])
def test_the_signature_of_a_small_job_goes_too(client, home, others):
    def is_admitted():
        with closing(open_reader(str(home / "prockeep.db"))) as db:
            stored = [row[0] for row in db.execute("SELECT bits FROM signatures")]
            for row in db.execute("SELECT id, size, count FROM signature_blocks").fetchall():
                stored += SignatureBlock(*row).signatures(db)
        return any(map(SignatureFilter([[SECRET]]).admits, stored))

    for command in ["cat leak", *["echo some other twenty bytes"] * others]:
        client.run(command)
    eventually(lambda: ask_database(home, "SELECT count(slot) FROM chunks") >= others and is_admitted())
    client.daemon("stop")
    assert (client.redact(SECRET).count, is_admitted()) == (1, False)


def test_a_live_job_is_redacted_in_its_spool_and_a_waiting_call_goes_on(client, home):
    first, second = SECRET[:9], SECRET[9:]
    Path("first").write_text(f"{SECRET} stored\n{first}"), Path("second").write_text(f"{second} spooled {SECRET}\n")
    job = client.start(f"cat first; {gate()}; cat second; {gate('end')}; echo last", until=first + "$").job.id
    client.daemon("stop")
    Path("go").touch()
    eventually(lambda: files_holding(home / "live", "spooled"))
    assert client.redact(SECRET).count == 3
    assert copies_under(home, SECRET) == []
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(client.run, f"touch begun; {gate('end')}; echo through")
        eventually(Path("begun").exists)
        assert client.redact(SECRET).count == 0
        Path("end").touch()
        assert waiting.result().output == "through\n"
    reply = client.wait(job, cursor="start")
    assert (reply.output, reply.dropped_bytes) == (f"{BLANK} stored\n{BLANK} spooled {BLANK}\nlast\n", 0)


def test_a_secret_that_only_clean_text_shows(client, home):
    Path("drawn").write_text(f"\x1b[1m{SECRET[:6]}\x1b[0m{SECRET[6:]}!\n\x1b[1mbold\x1b[0m\nZx\b{SECRET[1:]}\r\n")
    job = client.run("cat drawn").job.id
    size = len(raw(client, job))
    assert client.redact(SECRET).count == 2
    assert (client.logs(job).output, len(raw(client, job))) == (f"{BLANK}!\nbold\n{BLANK}\n", size)
    assert b"\x1b[1mbold" in raw(client, job) and copies_under(home, SECRET[6:]) == []


def test_a_split_copy_goes_beside_a_whole_one_and_bad_bytes(client):
    Path("drawn").write_bytes(b"\xff" * 9 + f"{SECRET} and {SECRET[:6]}\x1b[m{SECRET[6:]} end\n".encode())
    job = client.run("cat drawn").job.id
    assert (client.redact(SECRET).count, client.logs(job).output) == (2, f"?????????{BLANK} and {BLANK} end\n")


@pytest.mark.exhaustive
def test_a_secret_across_the_pieces_of_a_long_line(client, configure, home):
    configure('[retention]\nmax_job_size = "64MB"\n')
    job = client.run([PYTHON, "-c", "print((open('leak').read() + '-') * 200_000)"]).job.id
    assert ask_database(home, "SELECT count(*) FROM chunks") > 1
    assert client.redact(SECRET).count == 200_000
    assert raw(client, job).decode() == f"{BLANK}-" * 200_000 + "\n"


def test_detect_takes_every_known_shape(client, home, cli):
    Path("tokens").write_text("".join(f"{name} {token}\n" for name, token in SHAPES.items()) + KEY)
    job = client.run("cat tokens", mask=False).job
    assert cli.json("redact", "--detect")["count"] == len(SHAPES) + len(KEY_LINES)
    assert [text for text in (*SHAPES.values(), *KEY_LINES) if copies_under(home, text)] == []
    assert client.logs(job.id).output.count("\n") == job.lines


@pytest.mark.exhaustive
def test_a_record_is_redacted_unless_its_job_may_run_again(client, home, tmp_path):
    ended = client.run(["echo", SECRET], env={"A": SECRET}).job.id
    unborn = client.run([SECRET]).job.id
    live = client.start(["sh", "-c", 'echo "$0" > given; sleep 60', SECRET]).job.id
    (warning,) = client.redact(SECRET).warnings
    assert warning.startswith(f"{live} may run again")
    assert [client.job(job).command[-1] for job in (ended, unborn, live)] == [BLANK] * 3
    assert BLANK in client.job(unborn).error and BLANK in client.events(unborn).events[-1].detail["error"]
    client.export(tmp_path / "out.db")
    assert SECRET.encode() not in (tmp_path / "out.db").read_bytes()
    with refused("redacted", ended):
        client.restart(ended)
    Path("given").unlink()
    client.restart(live)
    eventually(lambda: Path("given").exists() and Path("given").read_text() == f"{SECRET}\n")
    client.stop(live)
    eventually(lambda: not os.listdir(home / "live"))
    assert (client.redact(SECRET).warnings, copies_under(home, SECRET)) == ([], [])


def test_backups_of_release_1_0_are_redacted_and_still_open(client, home):
    with tarfile.open(ROOT / "tests/upgrade/release_1_0/home.tar.xz") as archive:
        archive.extractall(home, filter="data")
    (home / "answers.json").unlink(), (home / "export.db").unlink()
    match = client.search(r"^\w[ -~]{8}", mode="regex", everywhere=True).matches[0]
    backup, value = home / "prockeep.db.backup-0001", match.text[:9]
    (home / "prockeep.db.damaged-20260101T000000").write_text("no database")
    (home / "j9.1.spool-0.damaged").write_text(f"PK {value}")
    result = client.redact(value)
    assert [Path(each).name for each in result.files] == [backup.name, "j9.1.spool-0.damaged"]
    assert [("damaged-2026" in each, "delete it" in each) for each in result.warnings] == [(True, True)]
    assert copies_under(home, value) == []
    assert Client(db=backup).logs(match.job).output == client.logs(match.job).output


DIES_AT_A_STEP = """
import os, sys
from prockeep import Client
from prockeep.client.admin import redact
from prockeep.maintenance import redacted_output as output, redaction as database

left = int(sys.argv[1])

def fatal(function):
    def step(*arguments, **options):
        global left
        if not (left := left - 1):
            os.kill(os.getpid(), 9)
        return function(*arguments, **options)
    return step

for module, name in [(output, "account"), (database, "redact_record"), (redact, "erase_old_bytes"), (redact, "_save")]:
    setattr(module, name, fatal(getattr(module, name)))
Client().redact(open("leak").read())
"""


@pytest.mark.exhaustive
def test_a_kill_at_any_step_loses_nothing_and_a_second_run_finishes(client, home):
    for step in range(1, 100):
        jobs = [client.run("seq 60000; cat leak; seq 60000; cat leak").job.id]
        jobs.append(client.start("cat leak; echo; echo up; sleep 60", until="up").job.id)
        before = [raw(client, job) for job in jobs]
        status = subprocess.run([PYTHON, "-c", DIES_AT_A_STEP, str(step)]).returncode
        after = [data.replace(SECRET.encode(), BLANK.encode()) for data in before]
        assert all(raw(client, job) in pair for job, *pair in zip(jobs, before, after, strict=True))
        client.redact(SECRET)
        assert ([raw(client, job) for job in jobs], copies_under(home, SECRET)) == (after, [])
        client.rm(jobs, force=True)
        if not status:
            break
    assert 7 < step < 99


@pytest.mark.parametrize("name", ["a.db", "a.jsonl", "a.txt"])
@pytest.mark.exhaustive
def test_an_export_is_redacted_and_the_home_is_not(client, cli, tmp_path, name):
    job = client.run(f"seq 20000; cat leak; echo ' {TOKEN}'", pty=True, mask=False).job.id
    (out := tmp_path / "out").mkdir()
    assert "3 secrets redacted" in cli("export", "--redact", out / name, input=SECRET.encode()).out
    assert (os.listdir(out), copies_under(out, SECRET), copies_under(out, TOKEN)) == ([name], [], [])
    assert copies_under(out, BLANK) and SECRET in client.logs(job).output
    cli("export", "--detect", "--force", out / name, input=SECRET.encode())
    assert copies_under(out, SECRET) and not copies_under(out, TOKEN)


@pytest.mark.parametrize("how", ["export", "redact"])
def test_a_secret_in_a_command_line_is_found_unasked(client, cli, home, tmp_path, how):
    command = ["sh", "-c", 'echo "$0 $1 $2"', "--password=argvS3cret99", "--token", "swordfish"]
    client.run(command, mask=False)
    (out := tmp_path / "out").mkdir()
    if how == "export":
        assert "4 secrets redacted" in cli("export", "--redact", out / "a.db").out
    else:
        assert cli("redact", "--detect").out == "Redacted 4 copies in j1.\n"
    place = out if how == "export" else home
    assert copies_under(place, "argvS3cret99") + copies_under(place, "swordfish") == []


def test_a_whole_env_file_loses_only_its_secrets(client, cli):
    settings = f"# for {{me}}\r\nNODE_ENV=production\r\nexport API_KEY='{SECRET}' # mine\r\nDB_PASSWORD=bookshop\r\n"
    Path("printed").write_text("NODE_ENV=production\nproduction bookshop\nDB_PASSWORD=bookshop\n")
    job = client.run("cat printed leak").job.id
    said = cli("redact", input=settings.encode()).out
    assert client.logs(job).output == f"NODE_ENV=production\nproduction bookshop\nDB_PASSWORD=********\n{BLANK}"
    assert "Redacted 2 copies" in said and "holding no secret: NODE_ENV;" in said and "secret of DB_PASSWORD" in said
    assert client.redact(settings).skipped == ["NODE_ENV"]


@pytest.mark.exhaustive
def test_it_never_says_that_it_found_nothing_of_a_line_that_it_did_not_seek_in_full(client, cli):
    client.run("cat", stdin="bookshop production")
    for line in (b"DB_PASSWORD=bookshop", b"NODE_ENV=production"):
        said = cli("redact", input=line).out
        assert ("Found nothing" in said, "give the value alone" in said) == (False, True)
    assert client.redact("bookshop").count == 1


def test_a_supervisor_in_the_foreground_stays(client, cli):
    supervisor = cli.spawn("daemon", "run")
    eventually(lambda: client.daemon().running)
    with refused("already_running", "daemon stop"):
        client.redact(SECRET)
    assert client.daemon().pid == supervisor.pid


def test_mistakes_are_refused_without_the_value(cli, home):
    for given, words in ((b"", "nothing to redact"), (b"pin4\n", "under 6"), (SECRET.encode("utf-16"), "not UTF-8")):
        message = json.loads(cli("redact", "--json", input=given, status=2).out)["error"]["message"]
        assert words in message and "pin4" not in message
    assert "export --redact" in cli("--db", "a.db", "redact", "--detect", status=2).err
    assert cli("redact", "--detect").out == NOTHING and not home.exists()

import http.client
import os
import random
import subprocess
from contextlib import closing, suppress
from itertools import zip_longest
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.commands import PYTHON, need
from tests.support.processes import eventually, files_holding

pytestmark = pytest.mark.own_home

MENU = """
import curses
def menu(screen):
    curses.init_pair(1, curses.COLOR_GREEN, curses.COLOR_BLACK)
    screen.addstr(0, 0, "green", curses.color_pair(1))
    screen.addstr(1, 0, "chosen", curses.A_REVERSE)
    screen.addstr(curses.LINES - 1, 0, "Pick: ")
    screen.getch()
curses.wrapper(menu)
"""
# It shows every byte that is typed at it, and prints the file `sequences` for each `!`.
SHOWS_INPUT = """
import os, tty
tty.setraw(0)
print("raw", flush=True)
while byte := os.read(0, 1):
    os.write(1, open("sequences", "rb").read() if byte == b"!" else byte.hex().encode() + b" ")
"""
# OpenSSH's own server would need an account with a password.
SSH_SERVER = """
import asyncio, asyncssh
password = input()
class Server(asyncssh.SSHServer):
    def password_auth_supported(self): return True
    def kbdint_auth_supported(self): return False
    def validate_password(self, user, given): return given == password
def greet(process):
    process.stdout.write(f"Welcome, {process.get_extra_info('username')}\\n")
    process.exit(0)
async def serve():
    key = asyncssh.generate_private_key("ssh-ed25519")
    server = await asyncssh.create_server(Server, "127.0.0.1", 0, server_host_keys=[key], process_factory=greet)
    print(server.get_port(), flush=True)
    await server.wait_closed()
asyncio.run(serve())
"""


def screen(page):
    return page.locator(".xterm-rows")


def open_terminal(dashboard, job, **options):
    page = dashboard.open(f"#/job/{job.id}/terminal", **options)
    expect(page.get_by_role("status")).to_have_text("You are watching. Typing is off.")
    return page


def size_of(client, job):
    shown = client.screen(job.id)
    return shown.rows, shown.cols


@pytest.mark.exhaustive
def test_a_person_takes_over_and_hands_back(client, dashboard):
    job = client.start("cat", pty=True, rows=33, cols=77, until_input=True).job
    page = open_terminal(dashboard, job)
    page.locator(".xterm-screen").click()
    page.keyboard.type("unwanted\n")
    page.get_by_role("button", name="Take over").press("Enter")
    eventually(lambda: size_of(client, job) != (33, 77))
    page.keyboard.type("from a person: /jk é\n")
    client.wait(job.id, until="(?s)é")
    page.keyboard.press("Control+]")
    expect(page.get_by_role("button", name="Take over")).to_be_visible()
    eventually(lambda: size_of(client, job) == (33, 77))
    page.keyboard.type("unwanted\n")
    assert client.send(job.id, "from the agent").output == "from the agent\n"
    expect(screen(page)).to_contain_text("from the agent")
    assert client.logs(job.id).output == "from a person: /jk é\n" * 2 + "from the agent\n" * 2

    page.get_by_role("button", name="Take over").click()
    eventually(lambda: size_of(client, job) != (33, 77))
    page.close()
    eventually(lambda: size_of(client, job) == (33, 77))


@pytest.mark.exhaustive
@pytest.mark.parametrize("width", [1280, 640])
def test_d9_a_curses_menu_has_colour_inverse_and_its_cursor_in_view(client, dashboard, width):
    job = client.start([PYTHON, "-c", MENU], pty=True, rows=60, until="Pick").job
    page = open_terminal(dashboard, job, width=width, height=600)
    expect(screen(page).get_by_text("green")).to_have_css("color", "rgb(46, 160, 67)")
    expect(screen(page).get_by_text("chosen")).to_have_css("background-color", "rgb(229, 229, 229)")
    expect(screen(page).get_by_text("Pick:")).to_be_in_viewport(ratio=1)
    expect(page.locator(".xterm-cursor")).to_be_in_viewport(ratio=1)


@pytest.mark.exhaustive
def test_secrets_are_stored_nowhere(client, dashboard, home):
    program = (
        "import getpass; getpass.getpass('First: '); print('it was', getpass.getpass('Second: ')); input('Name: ')"
    )
    job = client.start([PYTHON, "-c", program], pty=True, until="First").job
    page = open_terminal(dashboard, job)
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.get_by_role("button", name="Take over").click()
    page.keyboard.type("typed-hunter2\n")
    expect(screen(page)).to_contain_text("Second:")
    page.keyboard.press("Control+.")
    page.keyboard.type("sent-hunter2\n")
    expect(page.locator(".send-outcome")).to_have_text("The secret was sent.")
    expect(screen(page)).to_contain_text("it was ********")
    page.get_by_label("Secret").fill("echoed-hunter2")
    page.keyboard.press("Enter")
    expect(page.locator(".send-outcome")).to_contain_text("would show the secret, so it was not sent")
    page.reload()
    assert "hunter2" not in page.evaluate("JSON.stringify([localStorage, sessionStorage, history.state])") + str(
        addresses
    )
    assert files_holding(home, "hunter2") == []
    client.stop(job.id)
    assert client.search("hunter2").matches == []


@pytest.mark.exhaustive
def test_output_cannot_write_the_clipboard_open_a_link_or_type(client, dashboard):
    clipboard, link = "\x1b]52;c;c3RvbGVu\x07", "\x1b]8;;http://127.0.0.1:9/\x07a link\x1b]8;;\x07"
    Path("sequences").write_text(f"{clipboard}{link} \x1b[c\x1b[6n\x1b]11;?\x07asked ")
    job = client.start([PYTHON, "-c", SHOWS_INPUT], pty=True, until="raw").job
    page = open_terminal(dashboard, job)
    dialogs = []
    page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
    page.evaluate("navigator.clipboard.writeText('mine')")
    page.get_by_role("button", name="Take over").click()
    page.keyboard.type("!")
    expect(screen(page)).to_contain_text("asked")
    shown = screen(page).evaluate(  # in one step, since the row is drawn anew whenever its cursor blinks
        "rows => [...rows.querySelectorAll('span')].find(each => each.textContent.includes('a link'))"
        ".getBoundingClientRect().toJSON()"
    )
    page.mouse.click(shown["x"] + 45, shown["y"] + 5, delay=50)
    page.keyboard.type("~")
    expect(screen(page)).to_contain_text("7e")
    assert client.logs(job.id).output.count("1b 5b") == 2  # the supervisor's two answers that begin so, and no others
    assert client.logs(job.id).output.count("1b 5d") == 1
    assert (page.evaluate("navigator.clipboard.readText()"), dialogs, dashboard.context.pages) == ("mine", [], [page])


@pytest.mark.exhaustive
def test_the_screen_keeps_up_with_a_flood_a_resize_and_a_restart(client, dashboard):
    job = client.start("echo began $$; read x; seq 2000000; echo over; cat", pty=True, until="began").job
    page = open_terminal(dashboard, job)
    client.feed(job.id, "\n")
    expect(screen(page)).to_contain_text("2000000over")
    client.resize(job.id, 7, 50)
    expect(screen(page).locator("> div")).to_have_count(7)
    page.get_by_role("button", name="Take over").click()
    again = client.restart(job.id, until="began").job
    expect(screen(page)).to_have_text(f"began {again.pid}")
    expect(page.get_by_role("status")).to_have_text("You are watching. Typing is off.")
    client.stop(job.id)
    expect(page.get_by_role("status")).to_have_text("This is the screen as the job left it.")


@pytest.mark.exhaustive
def test_keys_that_come_after_the_jobs_end_are_no_shortcuts(client, dashboard):
    job = client.start("stty -echo; cat", pty=True, until_input=True).job
    page = open_terminal(dashboard, job)
    page.get_by_role("button", name="Take over").click()
    page.get_by_label("Secret").click()
    client.stop(job.id)
    expect(page.get_by_role("status")).to_have_text("This is the screen as the job left it.")
    page.keyboard.type("/hunter2\n")
    assert page.url.endswith("/terminal") and page.get_by_label("Search all output").input_value() == ""
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    expect(page.get_by_label("Search all output")).to_be_focused()


@pytest.mark.exhaustive
def test_the_agents_size_comes_back_after_the_last_of_two_pages(client, dashboard):
    job = client.start("cat", pty=True, rows=33, cols=77, until_input=True).job
    pages = [open_terminal(dashboard, job, width=width) for width in (1280, 1100)]
    for page in pages:
        before = size_of(client, job)
        page.get_by_role("button", name="Take over").click()
        eventually(lambda before=before: size_of(client, job) != before)
    for page in pages:
        page.get_by_role("button", name="Hand back").click()
    eventually(lambda: size_of(client, job) == (33, 77))


def test_the_connection_needs_the_token_and_our_origin(client, cli):
    job = client.start("cat", pty=True).job
    address = urlsplit(cli.spawn("web").stdout.readline().decode().strip())

    def status(query, origin):
        headers = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        headers |= {"Sec-WebSocket-Key": "A" * 22 + "==", **({"Origin": origin} if origin else {})}
        with closing(http.client.HTTPConnection(address.netloc, timeout=30)) as connection:
            connection.request("GET", f"/api/jobs/{job.id}/terminal?{query}", headers=headers)
            return connection.getresponse().status

    ours = f"http://{address.netloc}"
    assert [status(query, ours) for query in (address.query, "", "token=wrong")] == [101, 401, 401]
    assert [status(address.query, origin) for origin in ("http://127.0.0.1:1", "null", None)] == [403] * 3


def expect_same_screen(page, client, job):
    def rows(texts):  # the supervisor's emulator drops a variation selector that has no effect
        return (
            "\n".join(text.replace("\xa0", " ").replace("\ufe0f", "").rstrip() for text in texts).rstrip().split("\n")
        )

    def difference():
        shown = screen(page).locator("> div").all_text_contents(), client.screen(job.id).screen.split("\n")
        return [(ours, its) for ours, its in zip_longest(*map(rows, shown)) if ours != its]

    with suppress(AssertionError):
        eventually(lambda: not difference())
    assert difference() == []


@pytest.mark.exhaustive
def test_vim_edits_a_line_after_an_emoji(client, dashboard):
    Path("notes").write_text("✅ 12 of 14\n🫠 日本 e\u0301 12 of 14\n")
    command = [need("vim"), "--clean", "-n", "notes"]
    job = client.start(command, pty=True, rows=10, env={"LC_ALL": "C.UTF-8"}, until="of 14").job
    page = open_terminal(dashboard, job)
    expect(screen(page)).to_contain_text("12 of 14")
    client.send(job.id, "f2r3j0f2r3", newline=False)
    eventually(lambda: client.screen(job.id).screen.count("13 of 14") == 2)
    expect_same_screen(page, client, job)


@pytest.mark.exhaustive
@pytest.mark.parametrize("mode", ["", "\x1b[?2027h"], ids=["code points", "grapheme clusters"])
def test_every_kind_of_character_takes_the_same_columns(client, dashboard, mode):
    samples = [
        "✅",
        "❤\ufe0f",
        "👨\u200d👩\u200d👧",
        "👍🏽",
        "🇩🇪🇫",
        "e\u0301",
        "\xad",
        "कि",
        "🫩",
        "각",
        "𠀀",
        "1\ufe0f\u20e3",
    ]
    seeded = random.Random(6)
    samples += [chr(seeded.choice([*range(0x2190, 0x3300), *range(0x1F000, 0x1FB00)])) for _ in range(24)]
    rows = "".join(f"{each}abcdefghij\x1b[9G#\r\n" for each in samples)
    Path("sequences").write_text(f"\x1b[H\x1b[2J{mode}{rows}end")
    job = client.start([PYTHON, "-c", SHOWS_INPUT], pty=True, until="raw").job
    page = open_terminal(dashboard, job)
    client.feed(job.id, "!")
    for _ in range(2):  # as it is printed, and from a drawing
        expect(screen(page)).to_contain_text("end")
        expect_same_screen(page, client, job)
        page.reload()


@pytest.mark.exhaustive
def test_a_person_answers_the_password_prompt_of_ssh(client, dashboard, home, cli):
    server = cli.spawn("-c", SSH_SERVER, program=PYTHON, stdin=subprocess.PIPE)
    server.stdin.write(b"plum-tart-77\n")
    server.stdin.flush()
    trust = ["-oStrictHostKeyChecking=no", f"-oUserKnownHostsFile={os.devnull}", "-oPubkeyAuthentication=no"]
    command = [need("ssh"), "-F", os.devnull, *trust, "-p", server.stdout.readline().decode().strip(), "ada@127.0.0.1"]
    job = client.start(command, pty=True, until="password:").job
    page = dashboard.open()
    page.get_by_role("link", name="waits for input").click()
    page.get_by_role("button", name="Take over").click()
    for password, answer in (("wrong-guess-1", "Permission denied"), ("plum-tart-77", "Welcome, ada")):
        page.keyboard.press("Control+.")
        page.keyboard.type(f"{password}\n")
        expect(screen(page)).to_contain_text(answer)
    expect(page.locator(".job-top .badge")).to_have_text(["exited 0"])
    expect(page.get_by_role("status")).to_have_text("This is the screen as the job left it.")
    expect(page.locator(".send-outcome")).to_have_text("The secret was sent.")
    expect(page.locator(".problem")).to_have_count(0)
    assert client.job(job.id).exit_code == 0
    assert files_holding(home, "plum-tart-77") + files_holding(home, "wrong-guess-1") == []

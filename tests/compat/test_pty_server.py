import json
import os
import stat

from prockeep.compat.pty import PTYClient, strip_ansi
from prockeep.home import connect_to
from tests.support.processes import eventually


def test_a_session(cli, client):
    server = cli.spawn(program="pty-server")
    path = server.stdout.readline().decode().strip()
    assert (path.endswith(f"/bash-{server.pid}.sock"), stat.S_IMODE(os.stat(path).st_mode)) == (True, 0o600)

    def ask(line):
        with connect_to(path, 30) as connection:
            connection.sendall(line + b"\n")
            return json.loads(connection.makefile().readline())

    assert (ask(b'{"cmd": "dance"}'), list(ask(b"{oops")), list(ask(b"[]"))) == (
        {"error": "unknown cmd: dance"},
        ["error"],
        ["error"],
    )
    pty = PTYClient(path)
    reply = pty.run(r"stty size; printf '\033[1m\377\033[0m\n'", settle=1)
    assert (reply["alive"], reply["output"].startswith("stty size"), "\x1b[1m" in reply["output"]) == (True, True, True)
    assert "40 120\r\n\ufffd\r\n" in strip_ansi(reply["output"])
    assert (pty.drain(), pty.quit()["alive"], server.wait()) == ({"output": "", "alive": True}, False, 0)
    assert (os.path.exists(path), client.ps().jobs) == (False, [])


def test_alive_turns_false_when_the_program_ends(cli):
    server = cli.spawn("sh", "-c", "echo banner; read x; echo bye", program="pty-server")
    pty = PTYClient(server.stdout.readline().decode().strip())
    assert pty.run("x", settle=30, timeout=60) == {"output": "x\r\nbye\r\n", "alive": False}
    server.terminate()
    eventually(lambda: not os.path.exists(pty.sock_path))


def test_quit_ends_a_server_that_began_with_term_ignored(cli):
    server = cli.spawn("-c", "trap '' TERM; exec pty-server cat", program="sh")
    assert PTYClient(server.stdout.readline().decode().strip()).quit()["alive"] is False
    assert server.wait(timeout=60) == 0

import json

import pytest

from tests.support.commands import PYTHON, REAL_HOME, need
from tests.support.processes import eventually

HEALTHY = """\
[31/Dec/2026 17:14:19] "GET /ERROR HTTP/1.1" 404 2481
127.0.0.1 - - [31/Dec/2026 17:14:19] code 404, message File not found
GET /api?level=error 200 3ms
Found 0 errors. Watching for file changes.
webpack compiled with 0 errors
loaded src/errors/TypeError.ts and ERROR_CODES.md
views.py:3: DeprecationWarning: ValueError: will be raised here
(node:7) [DEP0040] DeprecationWarning: The `punycode` module is deprecated.
    at node:punycode:3:9
2026-12-31 10:00:00 INFO ERROR count is 0
[INFO] ERROR handling is on
2026-12-31 10:00:00 WARNING retrying after TimeoutError: no answer
2026-12-31 17:14:17.981 UTC [2546] LOG:  statement: select 'ERROR: none'
2026-12-31 17:14:17.981 UTC [2546] FATAL:  the database system is starting up
[2026-12-31 10:00:00 +0000] [7] [ERROR] Worker (pid:8) was sent SIGTERM!
2026/12/31 10:00:00 [error] 7#7: *1 open() "/www/a.png" failed (2: No such file or directory)
{"level":"info","msg":"configured","sentry":{"level":"error"}}
{"level":30,"msg":"error budget is 50","errors":0}
{"level":"error","status":404,"msg":"route not found"}
level=info msg="set level=error for the pool" error=nil
Traceback (most recent call last):
  File "/usr/lib/python3.11/socketserver.py", line 691, in process_request_thread
    self.finish_request(request, client_address)
BrokenPipeError: [Errno 32] Broken pipe
Traceback (most recent call last):
  File "worker.py", line 3, in <module>
KeyboardInterrupt
BadRequestError: request aborted
    at IncomingMessage.onAborted (/app/node_modules/raw-body/index.js:245:10)
Traceback (most recent call last):
  File "api.py", line 8, in upload
starlette.requests.ClientDisconnect
NotFoundError: Not Found
    at /app/app.js:27:8
ActionController::RoutingError (No route matches [GET] "/a"):
config/routes.rb:1:in `call'
"""
STACK = "TypeError: a is not a function\n    at go (/app/node_modules/x/a.js:1:1)\n    at main (src/main.js:7:3)"
TRACEBACK = 'Traceback (most recent call last):\n  File "fl.py", line 10, in <module>\n'
BROKEN = {
    "/app/a.js:8\nlet = (;\n       ^\n\nSyntaxError: no token\n    at wrap (node:internal/loader:1:1)": (
        "SyntaxError: no token",
        "/app/a.js:8",
    ),
    f"{TRACEBACK}NoAppException: While importing:\n\n{TRACEBACK}ImportError: no c": ("ImportError: no c", "fl.py:10"),
    "   × adds 17ms\n     → expected 1 to be 2": ("expected 1 to be 2", None),
    "ERROR:shop.mail:no server": ("ERROR:shop.mail:no server", None),
    "2026-12-31 10:00:00,120 - shop - ERROR - no stock": ("ERROR - no stock", None),
    "2026-12-31 10:00:00.120 | ERROR    | shop:run:3 - no till": ("ERROR | shop:run:3 - no till", None),
    "10:00:00.120 [main] ERROR shop.Cart - no cart": ("ERROR shop.Cart - no cart", None),
    "[2026-12-31 10:00:00,120: ERROR/MainProcess] no broker": ("ERROR/MainProcess] no broker", None),
    "[2026-12-31 10:00:00 +0000] [7] [CRITICAL] WORKER TIMEOUT": ("[CRITICAL] WORKER TIMEOUT", None),
    'time=2026-12-31T10:00:00Z level=ERROR msg="no pool" err="timed out"': ("no pool: timed out", None),
    '{"severity": "ERROR", "message": "no \\"key\\""}': ('no "key"', None),
    json.dumps({"level": 50, "err": {"stack": STACK}, "msg": "failed"}): (
        "TypeError: a is not a function",
        "src/main.js:7",
    ),
    '  File "bad.py", line 1\n    def\n       ^\nSyntaxError: invalid syntax': (
        "SyntaxError: invalid syntax",
        "bad.py:1",
    ),
    "ERROR in ./src/a.js 5:2-9\nModule not found: no b\n": ("Module not found: no b", "src/a.js:5"),
    "✘ [ERROR] Unexpected end of file\n\n    src/b.ts:2:0:\n": ("Unexpected end of file", "src/b.ts:2"),
    "NameError (undefined method `x'):\n\napp/models/a.rb:3:in `b'": (
        "NameError (undefined method `x')",
        "app/models/a.rb:3",
    ),
}
# Each prints a real stack, and lives on.
PROGRAMS = {
    "group.py": (
        PYTHON,
        "import time, traceback\ndef fail():\n    {}['a']\ntry:\n    try:\n        fail()\n"
        "    except KeyError as error:\n        caught = error\n    raise ExceptionGroup('tasks', [caught])\n"
        "except Exception:\n    traceback.print_exc()\n"
        "print('INFO: done', flush=True)\ntime.sleep(600)\n",
        ("KeyError: 'a'", "group.py:3"),
    ),
    "main.cjs": (
        "node",
        "try { null.a } catch (error) { console.error('Request failed:', error) }\nsetInterval(() => {}, 1000)\n",
        ("TypeError: Cannot read properties of null (reading 'a')", "main.cjs:1"),
    ),
    "Main.java": (
        "java",
        "class Main { public static void main(String[] a) throws Exception {\n"
        'new Thread(() -> Integer.parseInt("x")).start();\nThread.sleep(600000); } }\n',
        ('java.lang.NumberFormatException: For input string: "x"', "Main.java:2"),
    ),
    "main.rb": ("ruby", "Thread.new { 1 / 0 }\nsleep\n", ("divided by 0 (ZeroDivisionError)", "main.rb:1")),
    "main.rs": (
        "sh -c 'rustc $0 && ./main'",
        'fn main() { std::thread::spawn(|| panic!("no stock"));\nloop { std::thread::park() } }\n',
        ("no stock", "main.rs:1"),
    ),
    "main.go": (
        "go run",
        'package main\nimport ("net/http"; "net/http/httptest"; "time")\nfunc main() {\n'
        "server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {"
        ' panic("no stock") }))\n'
        "http.Get(server.URL); time.Sleep(time.Hour) }\n",
        ("no stock", "main.go:4"),
    ),
}


@pytest.mark.parametrize("prefix", ["", "web-1  | "])
def test_only_real_errors_count(client, prefix):
    def say(text):
        client.send("web", "\n".join(prefix + line for line in text.split("\n")))
        return client.status("web").open_errors

    client.start("cat", name="web")
    assert say(HEALTHY) is None
    found = say("\nserving\n\n".join(BROKEN))
    assert [(each.message, each.place) for each in found.errors] == list(BROKEN.values())


@pytest.mark.exhaustive
@pytest.mark.parametrize("file", PROGRAMS)
def test_the_stack_of_a_real_program_gives_its_message_and_place(client, workspace, file):
    program, source, (message, place) = PROGRAMS[file]
    need("rustc" if file == "main.rs" else program.split()[0])
    (workspace / file).write_text(source)
    job = client.start(f"{program} {file}", env={"HOME": REAL_HOME}).job.id  # rustup has its toolchain there
    eventually(lambda: client.status(job).open_errors, 120)
    client.wait(job, idle=0.5)
    (error,) = client.status(job).open_errors.errors
    assert (error.message.endswith(message), error.place) == (True, place), error

"""Real servers and watchers, what they do while healthy, and the faults that can be planted in them."""

import os
import subprocess
from glob import glob
from pathlib import Path
from typing import NamedTuple

from tests.support.commands import BIN, PYTHON, ROOT
from tests.support.processes import eventually, free_port

NODE_MODULES = ROOT / "tests/node_modules"


def get(path):
    return f"curl -sS -m 60 -o /dev/null -w '%{{http_code}}' -H 'Accept: */*' http://127.0.0.1:$PORT{path}"


class Fault(NamedTuple):
    quoted: str  # a part of the line that the notice quotes
    place: str = ""  # where it is, as the notice has to say
    edit: tuple[str, str, str] | None = None  # the file, its old text and the new
    provoke: str = "true"

    def is_told_by(self, notice):
        return ": new error, " in notice and self.quoted in notice and self.place in notice


class Server(NamedTuple):
    command: str
    files: dict[str, str]
    is_up: str  # a command that passes once it serves
    healthy: list[str]  # commands that must bring no notice
    faults: list[Fault]
    prepare: str = "true"
    pty: bool = False


_VIEWS = """import logging, warnings
from django.contrib.auth.models import User
from django.http import Http404, HttpResponse, JsonResponse


def names(request):
    return JsonResponse({"query": str(User.objects.filter(username="a").query)})


def errors(request):
    warnings.warn("error pages are deprecated", UserWarning)
    logging.getLogger("shop").warning("retrying after an error")
    print("imported 3 rows with 0 errors")
    return HttpResponse("no error")


def gone(request):
    raise Http404("Error: no such page")
"""
_URLS = """from django.urls import path
from shop import views
urlpatterns = [path("", views.names), path("errors/", views.errors), path("gone/", views.gone)]
"""
_API = """import logging
from fastapi import FastAPI, HTTPException

app = FastAPI()
PRICES = {"tea": 3}


@app.get("/")
def price():
    return PRICES["tea"]


@app.get("/error/{code}")
async def error(code: int):
    logging.getLogger("uvicorn.error").info("serving an error page")
    raise HTTPException(code)
"""
_PAGE = """const user = { name: "Ada" };
export default function Page() {
  return <p>{user.name.toUpperCase()}</p>;
}
"""
_ROUTE = 'export function GET() {\n  return Response.json(JSON.parse("[1]"));\n}\n'
_LAYOUT = "export default function Layout({ children }) {\n  return <html><body>{children}</body></html>;\n}\n"
_SUM_TEST = (
    'import { expect, test } from "vitest";\nimport { sum } from "./sum";\n'
    'test("adds", () => expect(sum(1, 2)).toBe(3));\n'
    'test("throws an error", () => expect(() => sum()).toThrow());\n'
)
_SUM = 'export function sum(a, b) {\n  if (a === undefined) throw new Error("none");\n  return a + b;\n}\n'
_PSQL = "psql -h 127.0.0.1 -p $PORT -U postgres -X"
_REDIS = "redis-cli -p $PORT"
_AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups " if os.getuid() == 0 else ""  # it refuses root
_NOT_FOUND = [get("/errors/missing"), get("/error.log"), get("/ERROR"), get("/favicon.ico")]

SERVERS = {
    "Django": Server(
        f"{PYTHON} manage.py runserver 127.0.0.1:$PORT",
        {"shop/views.py": _VIEWS, "shop/urls.py": _URLS},
        get("/"),
        [get("/"), get("/errors/"), get("/gone/"), *_NOT_FOUND, "echo >> shop/views.py"],
        [
            Fault("Cannot resolve keyword 'nme'", "shop/views.py:7", ("shop/views.py", "username", "nme"), get("/")),
            Fault("SyntaxError", "shop/views.py:6", ("shop/views.py", "names(request):", "names(request)")),
            Fault("has no attribute 'nams'", "shop/urls.py:3", ("shop/urls.py", "views.names", "views.nams")),
            Fault("No module named 'jango'", "shop/views.py:3", ("shop/views.py", "django.http", "jango.http")),
        ],
        prepare=f"{PYTHON} -m django startproject shop .",
    ),
    "uvicorn": Server(
        f"{PYTHON} -m uvicorn api:app --port $PORT --reload",
        {"api.py": _API},
        get("/"),
        [get("/"), get("/error/404"), get("/error/x"), *_NOT_FOUND, "echo >> api.py"],
        [
            Fault("KeyError: 'tee'", "api.py:10", ("api.py", '["tea"]', '["tee"]'), get("/")),
            Fault("SyntaxError", "api.py:9", ("api.py", "price():", "price()")),
            Fault("NameError", "api.py:4", ("api.py", "= FastAPI", "= FastApi")),
            Fault(
                'Attribute \\"app\\" not found', "", ("api.py", "HTTPException(code)", "HTTPException(code)\ndel app")
            ),
        ],
    ),
    "Vite": Server(
        "node_modules/.bin/vite --host 127.0.0.1 --port $PORT",
        {
            "index.html": '<script type="module" src="/main.ts"></script>\n',
            "main.ts": 'import { text } from "./error";\nimport "./style.css";\nconsole.log(text);\n',
            "error.ts": 'export const text: string = "hello";\n',
            "style.css": "p { color: red }\n",
        },
        get("/"),
        [get("/main.ts"), get("/error.ts"), get("/style.css"), *_NOT_FOUND, "echo >> error.ts", get("/error.ts")],
        [
            Fault("Failed to resolve import", "main.ts:1", ("main.ts", "./error", "./eror"), get("/main.ts")),
            Fault("Unterminated string", "error.ts:1", ("error.ts", 'hello"', "hello"), get("/error.ts")),
            Fault(
                "Failed to resolve import", "error.ts:1", ("error.ts", "export", 'import "no";export'), get("/error.ts")
            ),
        ],
    ),
    "Next.js": Server(
        "NEXT_TELEMETRY_DISABLED=1 node_modules/.bin/next dev --hostname 127.0.0.1 --port $PORT",
        {"app/page.js": _PAGE, "app/layout.js": _LAYOUT, "app/api/error/route.js": _ROUTE, "package.json": "{}"},
        get("/"),
        [get("/"), get("/api/error"), *_NOT_FOUND, "echo >> app/page.js", get("/")],
        [
            Fault("Cannot read properties", "app/page.js:3", ("app/page.js", "user.name", "user.nme"), get("/")),
            Fault("SyntaxError", "route.js:2", ("app/api/error/route.js", "[1]", "[1"), get("/api/error")),
            Fault("Can't resolve './no'", "app/page.js:1", ("app/page.js", "const", 'import "./no";\nconst'), get("/")),
            Fault("Expected", "app/page.js:1", ("app/page.js", '"Ada" }', '"Ada" '), get("/")),
        ],
    ),
    "Redis": Server(
        "mkdir data && exec redis-server --port $PORT --bind 127.0.0.1 --dir data",
        {},
        f"{_REDIS} ping",
        [f"{_REDIS} {each}" for each in ("set error 1", "lpush error 1", "nonsense", "save", "bgrewriteaof")],
        [Fault("Failed opening the temp RDB file", provoke=f"rm -r data; {_REDIS} save")],
    ),
    "PostgreSQL": Server(
        f"exec {_AS_NOBODY}postgres -D data -p $PORT -c listen_addresses=127.0.0.1 -k ''",
        {},
        f"{_PSQL} -c 'select 1'",
        [
            f"{_PSQL} -c 'create table errors (error text)' -c \"insert into errors values ('ERROR')\" -c checkpoint",
            f"{_PSQL} -c 'drop table if exists absent' -c commit -c 'vacuum verbose errors'",
            "pg_isready -h 127.0.0.1 -p $PORT -U absent",
            f"{_PSQL} -c 'set log_statement = \"all\"' -c \"select 'ERROR: none'\"",
        ],
        [
            Fault("does not exist", provoke=f"{_PSQL} -c 'select nme from errors'"),
            Fault("division by zero", provoke=f"{_PSQL} -c 'select 1 / 0'"),
            Fault(
                "duplicate key", provoke=f"{_PSQL} -c 'create table t (a int unique); insert into t values (1), (1)'"
            ),
        ],
        prepare=f"chmod a+rwx . && {_AS_NOBODY}initdb -U postgres -A trust --no-sync data",
    ),
    "vitest": Server(
        "node_modules/.bin/vitest --watch",
        {"sum.js": _SUM, "sum.test.js": _SUM_TEST},
        "true",
        ["echo >> sum.js"],
        [
            Fault("expected -1 to be 3", "sum.test.js:3", ("sum.js", "a + b", "a - b")),
            Fault("Failed to load url ./sun", "", ("sum.test.js", "./sum", "./sun")),
        ],
        pty=True,
    ),
    "tsc": Server(
        "node_modules/.bin/tsc --watch",
        {
            "error.ts": "export const count: number = 0;\n",
            "tsconfig.json": '{"compilerOptions": {"noEmit": true, "lib": ["es5"], "types": []}}',
        },
        "true",
        ["echo >> error.ts"],
        [Fault("TS2322", "error.ts:1", ("error.ts", "= 0", '= "0"'))],
    ),
}


def replace_in(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


def _path():
    return os.pathsep.join([str(BIN), os.environ["PATH"], *glob("/usr/lib/postgresql/*/bin")])


def lay_out(server, folder):
    if "node_modules" in server.command:
        (folder / "node_modules").symlink_to(NODE_MODULES)
    subprocess.run(
        server.prepare, shell=True, check=True, cwd=folder, capture_output=True, env=os.environ | {"PATH": _path()}
    )
    for name, text in server.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


class Trial:
    """One server under prockeep, with a reader that works on it."""

    def __init__(self, server, client, folder):
        self.server, self.client, self.folder = server, client, Path(folder)
        self.env, self.notices = {"PORT": str(free_port()), "PATH": _path()}, []
        lay_out(server, self.folder)
        self.job = client.start(server.command, cwd=folder, env=self.env, pty=server.pty).job.id
        eventually(lambda: self.run(server.is_up).job.exit_code == 0, 90)
        self.settle()

    @property
    def log(self):
        return self.client.read(self.job, tail=60).output

    def run(self, command):
        return self._heard(self.client.run(command, cwd=self.folder, env=self.env))

    def settle(self):
        """Wait for longer than a watcher takes to notice an edit."""
        self._heard(self.client.wait(self.job, idle=1.5, max_wait=60, until_input=False))

    def false_alarms(self):
        for command in self.server.healthy:
            self.run(command)
            if ">>" in command:
                self.settle()
        self.settle()
        return self._taken()

    def plant(self, fault):
        """Give the notices that a fault brings, and whether they were there when the command that met it ended."""
        if fault.edit:
            replace_in(self.folder / fault.edit[0], *fault.edit[1:])
            self.settle()
        self.run(fault.provoke)
        is_prompt = bool(self.notices)
        self.settle()
        return self._taken(), is_prompt

    def mend(self, fault):
        """Undo an edit. Give the errors that stay open, and any further notices."""
        (self.folder / fault.edit[0]).write_text(self.server.files[fault.edit[0]])
        self.settle()
        self.run(fault.provoke)
        return self._heard(self.client.status(self.job)).open_errors, self._taken()

    def _heard(self, answer):
        self.notices += answer.notices
        return answer

    def _taken(self):
        taken, self.notices = self.notices, []
        return [each.text for each in taken]

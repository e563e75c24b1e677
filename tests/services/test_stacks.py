"""Projects from the real generators. Under an installed `up`, each app sees what it sees under its usual command."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.commands import PYTHON, ROOT, missing, need
from tests.support.installs import Installation
from tests.support.processes import eventually, free_port
from tests.support.services import declare, fetch

pytestmark = [pytest.mark.exhaustive, pytest.mark.own_home]

NODE_MODULES = ROOT / "tests/node_modules"
SHARED = r"""# Defaults for everyone
{p}DB=shared
{p}URL=postgres://${{{p}DB}}/shop
{p}BARE=${p}DB/x
{p}PRICE="5\$USD"
export {p}TITLE='A "shop"' # as it is shown
{p}BY_MODE=base
{p}IN_BOTH=base
"""


def sh(command, **options):
    subprocess.run(command, shell=True, check=True, stdin=subprocess.DEVNULL, **options)


def write(path, text, mode="w"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, mode) as file:
        file.write(text)


def write_env_files(prefix):
    write(".env", SHARED.format(p=prefix))
    write(".env.development", f"{prefix}BY_MODE=development\n{prefix}IN_BOTH=development\n")
    write(".env.production", f"{prefix}BY_MODE=production\n")


def worktrees(prefix):
    """Commit the project, and give two worktrees, each with a `.env.local` of its own."""
    sh("git init -q && git add -A && git -c user.name=a -c user.email=a@example.org commit -qm project")
    for name in ("one", "two"):
        sh(f"git worktree add -q ../{name}")
        write(f"../{name}/.env.local", f"{prefix}DB={name}\n{prefix}IN_BOTH=local\n")
    return [Path(f"../{name}").resolve() for name in ("one", "two")]


@contextmanager
def as_usual(command, folder):
    with subprocess.Popen(command, shell=True, cwd=folder, stdin=subprocess.PIPE, start_new_session=True) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def seen(url, parse=json.loads):
    def look():
        with suppress(OSError):
            return parse(fetch(url))
        return None

    return eventually(look, 90)


@pytest.fixture
def up(home, tmp_path, wheel):
    installed = Installation(tmp_path / "venv", wheel)

    def up(folder, *names):
        result = installed.json("up", "--workspace", folder, *names)
        return {job["name"]: job for job in result["jobs"]}

    return up


def test_vite(up):
    def variables(module):
        return json.JSONDecoder().raw_decode(module, re.search(r"import\.meta\.env = ", module).end())[0]

    if not (NODE_MODULES / "create-vite").exists():
        missing("run `npm install` in tests/")
    sh(f"{need('node')} {NODE_MODULES}/create-vite/index.js . --template vanilla --overwrite")
    write("src/env.js", "export default import.meta.env")
    write_env_files("VITE_")
    declare(web={"command": "npm run dev -- --host 127.0.0.1 --port $PORT", "port": "auto", "ready": {"port": "own"}})
    usual = []
    for folder in (folders := worktrees("VITE_")):
        sh(f"mkdir -p node_modules/.bin; ln -s {NODE_MODULES}/vite/bin/vite.js node_modules/.bin/vite", cwd=folder)
        with as_usual(f"npm run dev -- --host 127.0.0.1 --port {(port := free_port())}", folder):
            usual.append(seen(f"http://127.0.0.1:{port}/src/env.js", variables))
    urls = [f"http://127.0.0.1:{up(folder)['web']['port']}/src/env.js" for folder in folders]
    assert [seen(url, variables) for url in urls] == usual
    assert [(each["VITE_DB"], each["VITE_IN_BOTH"]) for each in usual] == [
        ("one", "development"),
        ("two", "development"),
    ]
    write(folders[0] / ".env.local", "VITE_DB=edited\n")  # Vite reloads this by itself
    eventually(lambda: seen(urls[0], variables)["VITE_DB"] == "edited")


DJANGO_SETTINGS = """
import dotenv
for name in (".env.local", ".env.development", ".env"):
    dotenv.load_dotenv(BASE_DIR / name)
INSTALLED_APPS += ["orders"]
"""
DJANGO_WORKER = """
import json, os
from celery import Celery, signals
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
app = Celery("shop", broker="memory://")
def variables():
    return {name: os.environ[f"SHOP_{name}"] for name in ("DB", "URL", "TITLE", "BY_MODE", "IN_BOTH")}
@signals.worker_ready.connect
def report(**_):
    from orders.models import Report
    Report.objects.create(text=json.dumps(variables()))
"""
DJANGO_VIEW = """
import json
from django.http import JsonResponse
from orders.models import Report
from shop.worker import variables
urlpatterns += [path("", lambda _: JsonResponse({"web": variables(), "worker": json.loads(Report.objects.get().text)}))]
"""


def test_django_with_a_migration_and_a_worker(up, monkeypatch):
    worker = "celery -A shop.worker worker --pool solo"
    sh(f"{PYTHON} -m django startproject shop . && {PYTHON} manage.py startapp orders")
    write("shop/settings.py", DJANGO_SETTINGS, "a")
    write("shop/worker.py", DJANGO_WORKER)
    write("shop/urls.py", DJANGO_VIEW, "a")
    write("orders/models.py", "class Report(models.Model):\n    text = models.TextField()\n", "a")
    write_env_files("SHOP_")
    sh(f"{PYTHON} manage.py makemigrations orders; rm -f db.sqlite3")
    web = "gunicorn shop.wsgi --bind 127.0.0.1:$PORT"
    write("Procfile", f"release: python manage.py migrate\nweb: {web}\nworker: {worker}\n")
    usual, urls = [], []
    for folder in (folders := worktrees("SHOP_")):
        server = f"python manage.py runserver --noreload {(port := free_port())}"
        with as_usual(f"python manage.py migrate; {worker} & {server}", folder):
            usual.append(seen(f"http://127.0.0.1:{port}/"))
        (folder / "db.sqlite3").unlink()
    monkeypatch.setenv("PORT", str(free_port() % 20_000 + 10_000))
    for folder in folders:
        assert up(folder, "release")["release"]["exit_code"] == 0
        jobs = up(folder)
        assert sorted(jobs) == ["web", "worker"]
        urls.append(f"http://127.0.0.1:{jobs['web']['port']}/")
    assert list(map(seen, urls)) == usual
    assert [each["worker"]["URL"] for each in usual] == ["postgres://one/shop", "postgres://two/shop"]


def test_rails_with_a_procfile_for_development(up):
    skipped = "bundle git javascript sprockets spring listen bootsnap action-cable active-storage action-mailbox test"
    skips = " ".join(f"--skip-{each}" for each in (*skipped.split(), "action-text", "action-mailer", "webpack-install"))
    sh(f"{need('rails')} new . --quiet --api {skips}")
    write("Gemfile", "".join(f"gem '{each}'\n" for each in ("rails", "sqlite3", "puma", "dotenv")))
    sh("sed -i 's|^Bundler.require|require \"dotenv/rails\"\\n&|' config/application.rb")
    sh("bundle install --local --quiet")
    view = "proc { [200, {}, [ENV.select { |name| name.start_with?('SHOP_') }.to_json]] }"
    write("config/routes.rb", f"Rails.application.routes.draw {{ root to: {view} }}\n")
    write_env_files("SHOP_")
    write("Procfile", "web: bundle exec puma -e production\nrelease: bin/rails db:migrate\n")
    write("Procfile.dev", "web: bin/rails server -b 127.0.0.1\nclock: bin/rails runner sleep\n")
    start = f"exec {need('foreman')} start -f Procfile.dev --env /dev/null"
    write("bin/dev", f'export PORT="${{PORT:-{(port := free_port())}}}"\n{start}\n')
    usual = []
    for folder in (folders := worktrees("SHOP_")):
        with as_usual("exec sh bin/dev", folder):
            usual.append(seen(f"http://127.0.0.1:{port}/"))
    one, two = map(up, folders)
    assert (sorted(one), one["web"]["port"]) == (["clock", "web"], port)
    assert [seen(f"http://127.0.0.1:{jobs['web']['port']}/") for jobs in (one, two)] == usual
    assert [each["SHOP_DB"] for each in usual] == ["one", "two"]

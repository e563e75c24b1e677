import json
import os
from pathlib import Path

import pytest

from prockeep.config.commands import shell_command
from prockeep.config.env_files import EnvReader
from prockeep.config.project_env import env_files_of
from prockeep.model.record import Hook, Service, Spec

MODES = ("development", "test", "staging", "production")
DEVELOPMENT = ".env .env.development .env.local .env.development.local"
TEST = ".env .env.test .env.test.local"
STAGING = ".env .env.staging .env.local .env.staging.local"
PRODUCTION = ".env .env.production .env.local .env.production.local"


@pytest.fixture(autouse=True)
def files(workspace):
    for name in (".env", ".env.local", *(f".env.{mode}{local}" for mode in MODES for local in ("", ".local"))):
        Path(name).write_text("DB=x\n")
    scripts = {"dev": "next dev", "e2e": "NODE_ENV=test node app", "both": "prisma generate && next dev"}
    scripts |= {"steps": "./prepare && node app", "nested": "yarn e2e", "loop": "npm run loop && npm run loop"}
    Path("package.json").write_text(json.dumps({"scripts": scripts}))


def chosen(command="serve", caller=None, cwd=".", named=(), hooks=(), **env):
    service = Service(gets_project_env=True, hooks=list(hooks))
    paths = [os.path.abspath(each) for each in named]
    spec = Spec(shell_command(command), os.path.abspath(cwd), os.getcwd(), env=env, env_files=paths, service=service)
    return tuple(" ".join(map(os.path.relpath, each)) for each in env_files_of(spec, caller or {}, EnvReader())[:2])


@pytest.mark.parametrize(
    ("service", "exported"),
    [
        ({}, DEVELOPMENT),
        ({"caller": {"NODE_ENV": "production"}}, PRODUCTION),
        ({"caller": {"RAILS_ENV": "test"}}, TEST),
        ({"caller": {"NODE_ENV": "../x"}}, DEVELOPMENT),
        ({"caller": {"NODE_ENV": "production"}, "APP_ENV": "staging"}, STAGING),
        ({"command": "env RAILS_ENV=test bin/rails s"}, TEST),
        ({"command": "bin/rails server -e staging"}, STAGING),
        ({"command": "npm run e2e"}, TEST),
        ({"command": "npm run --silent nested"}, TEST),
        ({"command": "NODE_ENV=production npm run build && node server"}, DEVELOPMENT),
        ({"command": "vite build && node server"}, DEVELOPMENT),
        ({"command": "vite build --watch & node server"}, DEVELOPMENT),
        ({"command": "export RAILS_ENV=test; ./prepare && ruby app.rb"}, TEST),
        ({"command": "true; NODE_ENV=staging npm run steps"}, STAGING),
        ({"command": "npm run loop"}, DEVELOPMENT),
        ({"command": 'true;sh -c "RAILS_ENV=test ruby app.rb"'}, TEST),
        ({"command": "NODE_ENV=development RAILS_ENV=test ruby app.rb"}, TEST),
        ({"command": "NODE_ENV=production RAILS_ENV=development ruby app.rb"}, DEVELOPMENT),
        ({"command": "RAILS_ENV=${RAILS_ENV:-test} ruby app.rb"}, TEST),
        ({"command": "RAILS_ENV=${RAILS_ENV:-test} ruby app.rb", "caller": {"RAILS_ENV": "staging"}}, STAGING),
        ({"command": "true && vite -m staging"}, STAGING),
        ({"command": "true && NODE_ENV=production vite"}, DEVELOPMENT),
        ({"command": "next build && next start"}, PRODUCTION),
        ({"named": [".env"]}, DEVELOPMENT),
        ({"named": [".env.test"]}, f"{DEVELOPMENT} .env.test"),
    ],
)
def test_the_files_follow_the_mode_in_the_order_of_next_and_rails(service, exported):
    assert chosen(**service) == (exported, "")


def test_the_mode_may_come_from_the_files():
    Path(".env").write_text("NODE_ENV=production\n")
    Path(".env.local").write_text("NODE_ENV=staging\n")
    assert chosen() == (STAGING, "")


@pytest.mark.parametrize(
    "command",
    [
        "npm ci && npm run dev",
        "yarn dev 2>&1",
        "npm run both",
        ["npx", "vite"],
        "exec vite --port $PORT",
        "dotenvx run -- node app",
    ],
)
def test_a_program_that_loads_the_files_is_left_to(command):
    Path(".env").write_text("PORT=1\nSYNTAX=`of its own`\n")
    assert chosen(command, PORT="2") == ("", DEVELOPMENT)


@pytest.mark.parametrize(
    "service",
    [
        {"command": "./migrate && npm run dev"},
        {"command": "python next"},
        {"command": "vitest"},
        {"command": 'npx concurrently "vite" "node server.js"'},
        {"command": 'npx concurrently "npm run dev" "node server.js"'},
        {"command": "vite --host $DB"},
        {"command": "vite", "named": [".env"]},
        {"command": "vite", "hooks": [Hook("on_ready", ["./seed"], 1)]},
    ],
)
def test_they_are_exported_if_anything_else_needs_them(service):
    assert chosen(**service) == (DEVELOPMENT, "")


def test_they_are_exported_for_the_settings_of_vite():
    Path("vite.config.ts").write_text("export default { base: process.env.DB }")
    assert chosen("vite") == (DEVELOPMENT, "")


def test_the_files_of_a_subfolder_are_exported_if_they_override_the_workspaces():
    Path("web").mkdir()
    Path("web/.env.local").write_text("OTHER=mine\n")
    assert chosen(cwd="web") == (DEVELOPMENT, "web/.env.local")
    Path("web/.env.local").write_text("export DB = mine\n")
    assert chosen(cwd="web") == (f"{DEVELOPMENT} web/.env.local", "")

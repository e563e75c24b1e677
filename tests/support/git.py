"""A real git repository in the current directory."""

import subprocess


def git(*words):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit():
    git("add", "-A")
    git("commit", "--allow-empty", "-m", "change")
    return git("rev-parse", "HEAD")

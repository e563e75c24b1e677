"""The dashboard in Chromium. No script may fail, and no request may leave loopback."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.commands import need

expect.set_options(timeout=30_000)

REFUSED_CALL = re.compile("Failed to load resource|WebSocket connection to")  # the page reports these itself


class Dashboard:
    def __init__(self, cli, context):
        self.context, self.server, self.url = context, None, None
        self._cli = cli

    def serve(self, *before, port=0, **options):
        self.server = self._cli.spawn(*before, "web", "--json", "--port", port, **options)
        self.url = json.loads(self.server.stdout.readline())["url"]

    def open(self, view="", width=1280, height=720, theme="light"):
        if not self.url:
            self.serve()
        page = self.context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(color_scheme=theme)
        page.goto(self.url + view)
        return page


@pytest.fixture
def dashboard(cli):
    problems = []
    with chromium(need("chromium")) as browser:
        context = browser.new_context(locale="en-GB", permissions=["clipboard-read", "clipboard-write"])
        context.on("weberror", lambda error: problems.append(error.error.stack))
        context.on("console", lambda message: REFUSED_CALL.match(message.text) or problems.append(message.text))
        context.on(
            "request", lambda call: re.match("http://(127.0.0.1|localhost):", call.url) or problems.append(call.url)
        )
        yield Dashboard(cli, context)
    assert problems == []

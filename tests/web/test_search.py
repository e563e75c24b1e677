import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.own_home, pytest.mark.exhaustive]


def test_d7_hits_and_the_place_among_them_are_kept_and_more_never_doubles(client, dashboard):
    client.run("seq -f 'hit %.0f' 450")
    page = dashboard.open("#/search?pattern=hit")
    expect(page.locator(".hit")).to_have_count(100)
    page.get_by_role("button", name="More").evaluate("button => { button.click(); button.click(); }")
    expect(page.locator(".hit .number")).to_have_text([str(number) for number in range(1, 201)])
    (hit := page.locator(".hit").nth(170)).click()
    expect(page.locator(".row.target")).to_have_text("hit 171")
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.locator(".hit")).to_have_count(200)
        expect(hit).to_be_in_viewport()
        expect(hit).to_be_focused()
    page.get_by_role("button", name="More").click()
    expect(page.locator(".hit .number")).to_have_text([str(number) for number in range(1, 301)])


def test_field_queries_count_and_lead_to_their_lines(client, dashboard):
    requests = [("/a b", 500), ("/a b", 503), ("/c", 502), ("/c", 200)]
    Path("log").write_text("".join(json.dumps({"path": path, "status": status}) + "\n" for path, status in requests))
    client.run("cat log")
    page = dashboard.open("#/search")
    page.get_by_label("Fields").fill("status>=500")
    page.get_by_label("Count by").fill("path")
    page.keyboard.press("Enter")
    expect(page.locator(".groups tr")).to_have_text(["2/a b", "1/c"])
    page.get_by_role("link", name="/a b").click()
    expect(page.locator(".hit .number")).to_have_text(["1", "2"])
    for mistake, words in (("status", "status"), ('"status>1', "quote")):
        page.get_by_label("Fields").fill(mistake)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(words)
        expect(page.locator(".hit")).to_have_count(0)


def test_each_counted_value_leads_to_exactly_its_lines(client, dashboard):
    values = ["", " padded ", "a=b, c=d", "'quoted'", '"', ">5", "back\\slash", 12345678901234567891, None]
    Path("log").write_text("".join(json.dumps({"user": value}) + "\n" for value in values))
    client.run("cat log")
    page = dashboard.open("#/search?group_by=user")
    texts = ["(empty)", *values[1:-2], "12345678901234567891", "null"]
    expect(page.locator(".groups code")).to_have_text(texts)
    for index in range(len(values)):
        page.locator(".groups a").nth(index).click()
        expect(page.locator(".hit .number")).to_have_text([str(index + 1)])
        page.go_back()

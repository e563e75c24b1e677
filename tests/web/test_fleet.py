import pytest
from playwright.sync_api import expect

from prockeep import Client
from tests.support.browser import overflowing
from tests.support.fleet import http_json, new_index, opensearch_address, set_fleet
from tests.support.processes import eventually
from tests.support.services import declare


@pytest.mark.opensearch
@pytest.mark.own_home
def test_the_page_shows_all_hosts_or_one(home, tmp_path, dashboard, request):
    server, index = opensearch_address(), new_index()
    request.addfinalizer(lambda: http_json(server, f"/{index}-*", method="DELETE"))
    set_fleet(home, opensearch=server, index=index)
    clients = {host: Client(tmp_path / host) for host in ("ci-1", "ci-2")}
    for host, client in clients.items():
        set_fleet(client.home, opensearch=server, host=host, index=index, output="all")
        client.start("cat", name="server")
        client.fleet_flush()
    dashboard.serve("--fleet")
    page = dashboard.open()
    expect(page.locator(".failures")).to_contain_text("No job has failed.")
    for host, client in clients.items():
        expect(page.locator(".workspace", has_text=host)).to_contain_text("running")
        client.run(f"echo 'error: {host} broke'; exit 1", name="build", retries=1, backoff=0)
        client.stop("server")
        client.fleet_flush()
        client.daemon("stop")

    expect(page.locator(".hosts tbody th")).to_have_text(["ci-2", "ci-1"])
    expect(page.locator(".jobs h2")).to_have_text(["ci-1: workspace", "ci-2: workspace"])
    expect(page.locator(".bar.bad")).to_have_count(4)
    expect(page.locator(".failures .clue code")).to_have_text(["error: ci-2 broke", "error: ci-1 broke"])
    expect(page.locator(".hosts tbody td.problem")).to_have_text(["1", "1"])
    expect(page.get_by_role("link", name="Tests")).to_have_count(0)
    page.locator(".trouble .heading", has_text="ci-1/j2").click()
    page.locator(".main-error a").click()
    expect(page.locator(".row.target")).to_have_text("error: ci-1 broke")
    expect(page.locator(".log .divider")).to_have_count(2)
    expect(page.get_by_role("button", name="Restart")).to_have_count(0)
    page.get_by_role("link", name="prockeep").click()
    page.get_by_role("link", name="ci-2", exact=True).click()
    expect(page.locator(".jobs h2")).to_have_text(["ci-2: workspace"])
    page.get_by_label("Search all output").fill("broke")
    page.keyboard.press("Enter")
    expect(page.locator(".hit .name")).to_have_text(["ci-2/j2 build"] * 2)
    assert not (home / "prockeep.db").exists()


@pytest.mark.opensearch
@pytest.mark.own_home
def test_the_front_page_groups_a_hosts_failures_and_reaches_the_older_ones(home, client, dashboard, request):
    server, index = opensearch_address(), new_index()
    request.addfinalizer(lambda: http_json(server, f"/{index}-*", method="DELETE"))
    set_fleet(home, opensearch=server, host="ci-1", index=index, output="all")
    for number in range(22):
        client.run(f"exit {number + 1}")
    client.run("seq -f 'a.c:%g:1: error: no name' 5; echo 'b.c:2:1: error: no type'; exit 1")
    health = {"command": "test -e well || { touch well; false; }", "interval": "0.1s", "failures": 1}
    declare(api={"command": "cat", "health": health})
    client.up()
    eventually(lambda: client.job("api").attempt == 2)
    client.fleet_flush()
    dashboard.serve("--fleet")
    page = dashboard.open(width=640, theme="dark")
    expect(page.locator(".failures .clue code")).to_have_text(["a.c:1:1: error: no name", "b.c:2:1: error: no type"])
    expect(page.locator(".story")).to_have_text("6 errors, 2 causes")
    expect(page.locator(".card")).to_contain_text("running")
    expect(page.locator(".lane", has_text="api").locator(".bar")).to_have_class(["bar bad", "bar good"])
    expect(page.locator(".failures .trouble")).to_have_count(20)
    assert overflowing(page) == []
    page.get_by_role("link", name="Show older failures").click()
    expect(page.locator(".failures .trouble")).to_have_count(23)
    page.locator(".clue", has_text="no type").click()
    expect(page.locator(".row.target")).to_have_text("b.c:2:1: error: no type")

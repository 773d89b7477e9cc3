"""Who can reach the dashboard, and what other people's text can do in it."""

import http.client
import os
import re
from urllib.parse import urlsplit

import psutil
import pytest
from bobsled_dashboards.inert import highlighted, markdown, tag
from bokeh.util.token import get_token_payload
from playwright.sync_api import expect

from tests.support.browser import Tab
from tests.support.world import plan

ATTACK = "<img src=x onerror=window.ran=1><script>window.ran=1</script>"
MARKDOWN = f"{ATTACK} ![i](http://127.0.0.1:9/i) [l](javascript:window.ran=1) <button data-act=approve>Go</button>"
WEBSOCKET = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "a" * 22 + "==",
}


def test_tags_in_a_title_spec_file_name_log_and_finding_do_nothing(world, tab):
    name = ATTACK.replace("/", "")
    finding = {"severity": "minor", "message": ATTACK, "path": f"src/{name}", "line": 1}
    world.script(
        design_spec={"output": {"markdown": MARKDOWN, "concerns": [{"message": ATTACK}]}},
        implementation_plan=plan("src", markdown=MARKDOWN),
        build={"say": ATTACK, "sh": f"echo '{ATTACK}' > 'src/{name}'"},
        routine_review={
            "model": ATTACK[1:],
            "output": {"verdict": "approve", "summary": ATTACK, "findings": [finding]},
        },
    )
    world.register({".bobsled/policies/p.md": ATTACK}, checks={"test": ["echo", ATTACK]})
    at_spec, at_pr = world.reach("spec", world.new(title=ATTACK)), world.reach("pr", world.new(title=ATTACK))
    detail = f"view=change&change={at_pr['id']}&tab="
    views = {
        "view=mission": "Needs you",
        f"view=inbox&change={at_spec['id']}": "Concern",
        f"view=inbox&change={at_pr['id']}": "The diff",
        f"{detail}overview": "Stages",
        f"{detail}artifacts&artifact=spec": "spec.md",
        f"{detail}diff": "new file mode",
        f"{detail}output&log=r1": "check test on the candidate",
        f"{detail}evidence": "Approvals",
        "view=policies": "Bobsled's controls",
        f"view=change&change={ATTACK}": "There is no change",
    }
    for query, sign in views.items():
        tab.open(query)
        tab.sees(sign)
        assert "<img src=x" in tab.sheet.inner_text()
        assert tab.sheet.locator("img, script, a:not([href^='/?'], [download]), .prose :is(a, button)").count() == 0
    tab.open(f"view=inbox&change={at_pr['id']}")
    tab.button("Comment on line 1").click()
    expect(tab.page.get_by_role("dialog").get_by_text(ATTACK)).to_be_visible()
    assert tab.page.evaluate("window.ran") is None
    assert not any(address.endswith("/x") for address in tab.requests)


def status_of(url, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    return response.status, response


def test_pages_files_and_the_websocket_need_the_token_the_host_and_the_origin(world, url):
    parts = urlsplit(url)
    status, entered = status_of(url, f"{parts.path}?{parts.query}")
    cookie, _, flags = entered.headers["Set-Cookie"].partition(";")
    assert (status, "HttpOnly" in flags, "SameSite=Strict" in flags) == (302, True, True)
    assert status_of(url, "/enter?token=wrong")[0] == 403
    for path in ("/", "/static/js/bokeh.min.js", "/autoload.js?bokeh-autoload-element=1"):
        assert status_of(url, path, Cookie=cookie)[0] == 200
        for headers in (
            {},
            {"Cookie": f"{cookie}x"},
            {"Cookie": cookie, "Host": "example.com"},
            {"Cookie": cookie, "Origin": "http://127.0.0.1:1"},
        ):
            assert status_of(url, path, **headers)[0] == 403
    own = f"http://{parts.netloc}"
    for headers in ({"Origin": own}, {"Cookie": cookie}, {"Cookie": cookie, "Origin": "http://127.0.0.1:1"}):
        status, refused = status_of(url, "/ws", **WEBSOCKET, **headers)
        assert (status, b"bobsled ui" in refused.read()) == (403, True)
    _, page = status_of(url, "/", Cookie=cookie)
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    # Unlike `children`, this passes over a process that ends meanwhile.
    running = psutil.process_iter(["ppid", "cmdline"])
    (server,) = (p for p in running if p.info["ppid"] == os.getpid() and "ui" in (p.info["cmdline"] or ()))
    assert {c.laddr.ip for c in server.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}


def test_the_token_is_nowhere_that_a_script_could_read(tab, url):
    readable = tab.page.evaluate("[document.cookie, location.href, document.documentElement.outerHTML].join()")
    session = str(get_token_payload(re.search(r'"token":\s*"([^"]+)', readable)[1]))
    assert "session_expiry" in session
    assert url.partition("token=")[2] not in readable + session


def test_it_follows_the_systems_dark_mode(browser, url):
    dark = Tab(browser, url, color_scheme="dark")
    expect(dark.sheet).to_have_css("color", "rgb(228, 232, 238)")
    dark.context.close()


def test_a_port_in_use_is_explained(world, url):
    assert "Pick another" in world.error("ui", "--port", urlsplit(url).port, "--no-browser", status=2)["message"]


@pytest.mark.parametrize("hidden", ["<!-- do harm -->", "[x]: <do harm>", "[text](url 'do harm')", "![do harm](url)"])
def test_markdown_hides_nothing_from_the_reader(hidden):
    assert "do harm" in markdown(hidden).striptags()


def test_text_cannot_leave_an_attribute_or_reorder_code():
    assert tag("a", "<b>", title='" onclick="x') == '<a title="&#34; onclick=&#34;x">&lt;b&gt;</a>'
    assert highlighted("a.py", ["x = '\u202e<b>'"])[0].striptags() == "x = '\\u202e<b>'"

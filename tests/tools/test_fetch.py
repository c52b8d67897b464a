import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from longwatch.core.errors import UserError
from longwatch.tools.fetch import FetchTool
from longwatch.tools.fetch_http import host_of

PAGE = "<script>hidden()</script><h1>Café</h1><a href='/b'>next</a>".encode("latin-1")


@pytest.fixture
def site():
    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            status, header, body = {
                "/page": (200, ("Content-Type", "text/html; charset=latin-1"), PAGE),
                "/plain": (200, ("Content-Type", "text/plain; charset=none"), "Café".encode("utf-16")),
                "/moved": (301, ("Location", "/page"), b""),
                "/away": (302, ("Location", f"http://localhost:{server.server_port}/page"), b""),
                "/loop": (302, ("Location", "/loop"), b""),
                "/huge": (200, ("Content-Type", "text/plain"), b"x" * (10 * 2**20 + 1)),
                "/zip": (200, ("Content-Type", "application/zip"), b"PK\3\4\0\0\xff\1"),
            }.get(self.path, (404, ("Content-Type", "text/plain"), b"no such page"))
            self.send_response(status)
            self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


async def test_a_page_comes_as_markdown_and_only_redirects_on_the_same_host_are_followed(use, site):
    assert (await use(FetchTool(), url=f"{site}/moved")).text == "# Café\n\n[next](/b)"
    assert (await use(FetchTool(), url=f"{site}/plain")).text == "Café"
    assert "redirects to another host" in (await use(FetchTool(), url=f"{site}/away")).text


async def test_failures_name_their_cause(use, site):
    missing = await use(FetchTool(), url=f"{site}/missing")
    assert (missing.status, missing.text) == ("error", "HTTP 404 Not Found\nno such page")
    for page, message in [("loop", "redirects more than"), ("huge", "limit of 10 MiB"), ("zip", "not text")]:
        with pytest.raises(UserError, match=message):
            await use(FetchTool(), url=f"{site}/{page}")


def test_the_host_that_is_judged_is_the_one_that_would_be_reached():
    assert host_of("https://trusted.example@Other.Example./x") == "other.example"
    for url in ["file:///etc/passwd", "example.org", "http://", "http://a:port"]:
        with pytest.raises(UserError, match="not a web address"):
            host_of(url)

"""Where HTTP requests really go: to the address that was checked, and past a proxy for this computer."""

import contextlib
import datetime
import os
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from longwatch.core.errors import UserError
from longwatch.rpc.methods.mcp import ListServers
from longwatch.rpc.methods.runs import ResumeRun, SuspendRun
from longwatch.system.hostnames import DnsLookup, bypassing_proxy
from longwatch.system.http import Transport
from longwatch.tools.fetch_http import fetch_url
from tests.mcp.web_server import WebServer
from tests.support.scripted_model import APIS, call, say

# Each look-up of shop.test gives the next address of 127.0.0.2, 127.0.0.3 and so on.
CHANGING_RESOLVER = """
import itertools, socket
real, last = socket.getaddrinfo, itertools.count(2)

def resolve(host, *more, **named):
    return real(f"127.0.0.{next(last)}" if host in ("shop.test", b"shop.test") else host, *more, **named)

@plugin.task()
async def install(ctx):
    socket.getaddrinfo = resolve
    try:
        await asyncio.Event().wait()
    finally:
        socket.getaddrinfo = real
"""


@contextlib.contextmanager
def serving(address="127.0.0.1", port=0, tls=None):
    """A site that also stands in for a proxy. `asked` has the Host header and the target of each request."""

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append((self.headers["Host"].partition(":")[0], self.path))
            self.send_response(302 if self.path == "/moved" else 200)
            self.send_header("Location", "/page")
            self.end_headers()
            self.wfile.write(address.encode())

        do_POST = do_CONNECT = do_GET

    with ThreadingHTTPServer((address, port), Pages) as server:
        server.asked, server.url = [], f"http://{address}:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def names(monkeypatch):
    """The only names that resolve, each with its addresses."""
    known, real = {"127.0.0.1": ["127.0.0.1"]}, socket.getaddrinfo

    def resolve(host, *more, **named):
        if host not in known:
            raise socket.gaierror("no such name")
        return [found for address in known[host] for found in real(address, *more, **named)]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return known


async def test_fetch_and_its_redirects_go_to_the_address_that_the_guard_showed(warm, model, plugins):
    await plugins.add("resolver", CHANGING_RESOLVER)
    with serving("127.0.0.2") as checked:
        url = f"http://shop.test:{checked.server_port}/moved"
        model.script(call("fetch", url=url), say("Done."))
        run = await warm.send("go", mode="all")
        assert "leads to the private address 127.0.0.2" in (await warm.answer("allow")).caution
        assert [result.text for result in await warm.results(await warm.wait(run))] == ["127.0.0.2"]
        assert checked.asked == [("shop.test", "/moved"), ("shop.test", "/page")]

        model.script(call("fetch", url=url), say("Done."))
        run = await warm.send("go", mode="all")
        await warm.prompt()
        await warm.call(SuspendRun(run=run.id))
        await warm.answer("allow")
        await warm.call(ResumeRun(run=run.id))
        assert "leads to another address" in (await warm.results(await warm.wait(run)))[0].text


async def test_a_name_that_did_not_resolve_for_the_guard_is_not_looked_up_again(names):
    with serving() as site:
        lookup = DnsLookup("shop.test")
        assert await lookup.addresses() == ()
        names["shop.test"] = ["127.0.0.1"]
        with pytest.raises(UserError, match="no address was found"):
            await fetch_url(f"http://shop.test:{site.server_port}/", lookup)


async def test_fetch_tries_each_address_and_tls_verifies_the_name(names, tmp_path):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=shop.test")
    now, pem = datetime.datetime.now(datetime.UTC), serialization.Encoding.PEM
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(1))
    certificate = certificate.add_extension(x509.SubjectAlternativeName([x509.DNSName("shop.test")]), False)
    (file := tmp_path / "shop.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        + certificate.sign(key, None).public_bytes(pem)
    )
    os.environ["SSL_CERT_FILE"] = str(file)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(file)
    names["shop.test"] = names["other.test"] = ["127.0.0.2", "127.0.0.1"]
    with serving(tls=tls) as site, socket.socket() as closed:
        closed.bind(("127.0.0.2", port := site.server_port))
        assert (await fetch_url(f"https://shop.test:{port}/", DnsLookup("shop.test"))).text == "127.0.0.1"
        with pytest.raises(UserError, match=r"not valid for 'other\.test'"):
            await fetch_url(f"https://other.test:{port}/", DnsLookup("other.test"))


async def test_fetch_uses_the_proxy_only_for_other_computers(names):
    names["mine.test"] = ["127.0.0.1"]
    with serving() as site, serving() as proxy:
        os.environ["HTTP_PROXY"] = proxy.url
        for host in ("127.0.0.1", "mine.test", "far.test"):
            await fetch_url(f"http://{host}:{site.server_port}/", DnsLookup(host))
    assert [host for host, _ in site.asked] == ["127.0.0.1", "mine.test"]
    assert proxy.asked == [("far.test", f"http://far.test:{site.server_port}/")]


def test_this_computer_is_known_in_any_spelling_and_no_proxy_still_holds():
    os.environ.update(ALL_PROXY="http://proxy.test", NO_PROXY="10.0.0.0/8,.inner.test")
    direct = "localhost LOCALHOST. app.localhost 127.8.9.1 127.1 0.0.0.0 [::1] [::ffff:127.0.0.1]"
    direct += " 10.1.2.3 a.inner.test"
    hosts = f"{direct} localhost.test 127.0.0.1.test 128.0.0.1 notlocalhost".split()
    transport = Transport(verify=False)
    assert [host for host in hosts if not transport.proxy_for(httpx2.URL(f"http://{host}"))] == direct.split()


@pytest.mark.parametrize("scheme", ["http", "socks"])
async def test_models_mcp_servers_and_commands_on_this_computer_pass_the_proxy_by(app, model, scheme):
    with serving() as proxy, serving() as site, WebServer() as web:
        os.environ.update(http_proxy=proxy.url, ALL_PROXY=proxy.url.replace("http", scheme))
        providers = (f"[providers.{api}]\napi = '{api}'\nbase_url = '{model.url_for(api)}'\n" for api in APIS)
        app.configure("".join(providers) + web.config("web", "/mcp"))
        assert [state.error for state in await app.call(ListServers(settled=True))] == [None]
        script = f"import urllib.request; urllib.request.urlopen('{site.url}')"
        model.script(call("shell", command=f'python3 -c "{script}"'), say("Done."))
        await app.ask("go", mode="all")
        for api in APIS if scheme == "socks" else ():  # No SDK may stumble over a proxy that it cannot use.
            model.script(say("Hi"))
            assert (await app.ask("hi", model=f"{api}/scripted")).result == "Hi"
    assert (proxy.asked, len(site.asked)) == ([], 1)


def test_a_child_keeps_the_exceptions_that_the_user_listed():
    assert bypassing_proxy({"NO_PROXY": "a"}) == {"NO_PROXY": "a"}
    assert bypassing_proxy({"HTTP_PROXY": "p", "NO_PROXY": "*"})["no_proxy"] == "*"
    assert bypassing_proxy({"HTTP_PROXY": "p", "no_proxy": "a, b"})["NO_PROXY"].startswith("a,b,localhost,")

import pytest

from longwatch.core.config import McpServer
from longwatch.core.config_variables import expand_variables, map_server_texts
from longwatch.mcp.imports.secrets import SecretExtractor, split_secrets
from longwatch.system.keys import KEY_MASK, KeyChain
from longwatch.system.paths import Paths

KEY = "madeUp0123456789madeUp0123456789"


def split(**fields):
    server = McpServer(**({} if "url" in fields else {"command": "run"}), **fields)
    return server, split_secrets(server, "a", taken={"a.token"})


@pytest.mark.parametrize(
    "fields",
    [
        {"env": {"API_KEY": KEY, "apiToken": f"/{KEY}/=", "PGPASSWORD": f"a b$ {KEY}"}},
        {"env": {"DATABASE": f"postgres://${{USER}}:p@{KEY}@db/a", "ODBC": f"Server=a;Pwd={KEY};Uid=b"}},
        {"env": {"HEADERS": f'{{"Authorization": "Bearer {KEY}", "Version": "1"}}', "GH": f"ghp_{KEY}"}},
        {"args": ["--api-key", KEY, f"--token={KEY}", "-e", f"MY_SECRET={KEY}1", f"redis://:{KEY}@a"]},
        {"args": ["--header", f"X-Api-Key: {KEY}", "--config", f'{{"apiKey":"{KEY}"}}', f"sk-{KEY}"]},
        {"args": ["-c", f"A_TOKEN={KEY} serve --password {KEY}2 -H 'X-Key: {KEY}3' | tee log"]},
        {"url": f"https://me:{KEY}@a.example/mcp?team=b&api_key={KEY}&c=d"},
        {"url": f"https://a.example/s/{KEY}/mcp", "headers": {"Authorization": f"Basic {KEY}=="}},
        {"url": "https://a.example", "oauth": {"client_id": "b", "client_secret": KEY}},
    ],
)
def test_a_secret_leaves_the_server_which_still_means_the_same(fields):
    server, (public, values, wanted) = split(**fields)

    def filled(text):
        return expand_variables(text, lambda each: values[each.name] if each.secret else f"${{{each.name}}}")

    assert KEY not in public.model_dump_json()
    assert map_server_texts(public, filled) == server
    assert not wanted
    assert "a.token" not in values
    assert SecretExtractor().hide(public) == public


def test_a_setting_about_keys_or_tokens_is_no_secret():
    names = ["KEY_ORDER", "SORT_KEY", "CACHE_KEY", "TOKEN_FORMAT", "AUTH_METHOD"]
    _, (_, values, _) = split(env=dict.fromkeys([*names, "API_KEY_PROD", "KEY", "PRIMARY_KEY"], "name"))
    assert [*values] == ["a.API_KEY_PROD", "a.KEY", "a.PRIMARY_KEY"]


def test_what_only_resembles_a_secret_stays():
    server, (public, *_) = split(
        env={"USE_AUTH": "true", "MAX_TOKENS": "4096", "SSH_KEY": "~/.ssh/a", "TOKEN": "${T}", "A_KEY": ""},
        args=[
            "-e",
            "A_TOKEN",
            "--no-auth",
            "a",
            "--key-file",
            "b",
            "mcp-auth==1.0",
            "sk-learn-server-for-all",
            "<i>",
        ],
    )
    assert public == server


@pytest.mark.parametrize(
    "blank", ["<YOUR_TOKEN>", "<token>", "your-api-key", "YOUR_KEY_HERE", "ghp_xxxx", "sk-...", "{token}"]
)
def test_a_readmes_placeholder_is_asked_for_and_not_stored(blank):
    _, (public, values, wanted) = split(url="https://<your-site>/mcp", headers={"X-Key": f"Bearer {blank}"})
    assert (public.url, public.headers) == (
        "https://${secret:a.your-site}/mcp",
        {"X-Key": "Bearer ${secret:a.X-Key}"},
    )
    assert (values, wanted) == ({}, {"a.your-site": "your-site", "a.X-Key": "X-Key"})


def test_a_folder_that_was_given_as_a_value_is_not_masked(tmp_path):
    keys = KeyChain(Paths.from_environment())
    keys.save_secret("a.folder", str(tmp_path))
    keys.save_secret("a.key", f"/{KEY}")
    assert keys.mask(f"{tmp_path}/a /{KEY}") == f"{tmp_path}/a {KEY_MASK}"

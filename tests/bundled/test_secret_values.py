"""The values in secret files are masked in results, whatever printed them."""

import base64
import contextlib
import html
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from urllib.parse import quote, quote_plus

import pytest

from longwatch.bundled.secret_files import holds_secrets
from longwatch.bundled.secrets_guard.value_masking import mask_secrets
from longwatch.bundled.secrets_guard.value_parser import secrets_in, secrets_in_diffs
from longwatch.rpc.client import RpcClient
from longwatch.rpc.connect import open_streams
from longwatch.rpc.methods.chats import Subscribe
from tests.support.sandboxed import sandboxed
from tests.support.scripted_model import call, say, shell, together
from tests.support.waiting import until

FILES = {
    ".env": (
        "DB_PASSWORD=«hunter2» # the old one\n"
        "export API_KEY='«a key with spaces»'\r\n"
        'SMTP_PASS="«sword»"\n'
        "# PIN=«1234»\n"
        "DATABASE_URL=postgres://shop:«p%40ss-word»@db.internal:5432/shop\n"
        "HOOK_URL=https://hooks.example.org/services/«a1B2c3D4e5F6g7H8i9J0k1»\n"
        "STRIPE=«live-4242-abcdef»\n"
        'JWT_KEY="-----BEGIN KEY-----\n«QUJDREVGR0hJSktMTU5PUA»\n«c2Vjb25kIGxpbmU»\n-----END KEY-----"\n'
        "DEBUG=true\nPORT=3000\nNODE_ENV=development\nMAX_TOKENS=4096\nAWS_REGION=us-east-1\n"
        "MODEL=claude-sonnet-4-5-20250929\nKEY_FILE=/etc/app/key1.pem\nTOKEN_TTL=3600\nUSE_AUTH=false\n"
        "SESSION_SECRET=${OTHER}\nEMPTY_TOKEN=\nLOCAL_DB=postgres://postgres:postgres@localhost/shop\n"
    ),
    "prod.env": (
        "VAULT_SECRET_ID=«6a174c20-f6de-a53c-74d2-6018fcceff64»\n"
        'AUTH_HEADER="«Bearer q8Zr4kLm0PwX7vB2nT5yH9sD»"\n'
        "API_KEY_USER=«Zr4kLm0Pw-X7vB2nT5»\nSESSION_ID=«r4kLm0PwX7vB2nT5yH9sDq8Z»\n"
        "SIGNING_KEY_NAME=«kLm0PwX7vB2nT5yH9sDq8Zr4»\n"
        "A_PASSWORD=«[k9!xQ2mz7Lp»\nB_PASSWORD=«{k9!xQ2}mz7Lp»\nC_PASSWORD=«$ummerTimeBlues»\n"
        "D_PASSWORD='«$WINTER_BLUES»'\nE_PASSWORD=«$(k9xQ2mz»\n"
        'API_KEYS=["«first-123»", "«second-123»"]\n'
        "DATABASE_URL=postgres://u:«ab/cd9Xk2»@h/db\nMYSQL_URL=root:«pw9Xk2ab»@tcp(h)/db\n"
        "REGISTRY_URL=https://h:8080/@scope/a\nAUTH_HEADER_NAME=X-Api-Key\nAUTH_USER=admin1\n"
        "GIT_COMMIT=9fceb02d0ae598e95dc970b74767f19372d61af8\nPROJECT_ID=shop-prod-421337\n"
        "AUTH_DOMAIN=shop-1234.example.org\nIMAGE=nginx:1.25@sha256:ab12\nOTHER_TOKEN=$API_TOKEN\n"
    ),
    "secrets.yaml": "db:\n  password: «correct horse battery»\n  host: db1.internal\n  pool: 5\n",
    "secrets.yml": (
        "db:\n  password: >- # folded\n    «Blockpass-99x»\n  host: db1.internal\n  pin: |\n    «sword»\n"
        "users:\n- token: |2\n    «first #line-1»\n\n    «second: line-2»\n  model: bash5.2\n"
        "api_keys:\n  - «Listkey-12345» # old\n  # - none\n  - '«Listkey: 67890»'\n"
        "passwords:\n- «Flush-12345»\nports:\n- http8080\ntokens: [«Flow-12345», «Flow-67890»]\n"
        "secrets:\n  hosts:\n    - db2.internal\npass:\n  «Below-12345»\nstripe: |\n  «live-4242-abcdef»\n"
        "spec:\n  key: database-url\n  ref:\n    key: username\nstringData:\n  key: «open-sesame»\n"
    ),
    "credentials.json": '{"type": "user", "clientSecret":"«abc\\"123»", "token_uri": "https://a.b/c"}',
    "credentials": "[default]\naws_secret_access_key = «wJalrXUtnFEMI/K7MDENG+bPxRfiCY»\nregion = eu\n",
    ".netrc": "machine example.org login me password «opensesame»\n",
    ".pgpass": "localhost:5432:shop:me:«letmein»\n",
    ".npmrc": "//registry.example.org/:_authToken=«0f9e8d7c6b5a»\nsave-exact=true\n",
    "windows.env": (
        '\ufeffDB_PASSWORD="«Tr0ub4dor#3x»"\r\nDBPASS=«orangetiger»\r\nBYPASS=cache\r\n'
        "TICK_TOKEN=`«back tick 77x»`\r\n"
    ),
    "secrets.json": '{"port":5432,"pin":«483920»,"apiKeys":{"maps":"«maps-8812»","region":"eu-west-1"}}',
    "secrets.toml": "password = \"\"\"«triple9quote»\"\"\"\nkey = '''\n«lit3ral-block»\n'''\n",
    "secret.yaml": (
        "db: {user: app, password: «flowPass12», port: 5432}\nsmtp_password: '«it''s-4-secret»'\n"
        "env:\n- name: API_TOKEN\n  value: «paired-77»\n"
        "- name: DB_PASS\n  value: «sword»\n- name: REGION\n  value: europe\n"
        "passwords:\n  alice: «alice-1234»\n  host: db1.internal\n"
    ),
    "prod.tfvars": (
        'api_tokens = {\n  ci = "«mapped-tok-1»"\n}\nssh_secret = <<-EOT\n  «heredoc pass 5»\n  EOT\n'
        'instance_type = "t3.micro"\n'
    ),
    "master.key": "«0123abcd4567»\n",
}


def plain(marked):
    return marked.replace("«", "").replace("»", "")


def git(folder, *arguments):
    subprocess.run(["git", "-c", "user.name=T", "-c", "user.email=t@x", *arguments], cwd=folder, check=True)


@pytest.mark.parametrize("name", FILES)
def test_the_secrets_of_a_file_are_masked_and_its_settings_are_not(name):
    text, parts = plain(FILES[name]), FILES[name].replace("»", "«").split("«")
    assert mask_secrets(secrets_in(text, name), text) == "[key hidden]".join(parts[::2])


@pytest.mark.parametrize(
    "line",
    [
        "export A_TOKEN=«aaa111bbb» B_TOKEN=ccc222ddd",
        """CREDS='{"client_secret":"«GOCSPX-k2j4h5g6»","type":"web"}'""",
        'OPTS="-Xmx1g -Ddb.password=«jvmPass42» -Da=b"',
        "SECRET=${OTHER:-«fallback77z»}",
        "secret: &anchor «anchored99»",
        "token: !!str «tagged55»",
    ],
)
def test_a_value_inside_another_is_masked_when_printed_alone(line):
    assert mask_secrets(secrets_in(plain(line), ".env"), re.split("[«»]", line)[1]) == "[key hidden]"


async def test_a_kubeconfig_and_a_utf16_file_are_masked(warm, model):
    (warm.folder / "kubeconfig").write_text("token: k3s.99887766\n")
    (warm.folder / "kubeconfig.go").write_text("token: kept.99887766\n")
    (warm.folder / "win.env").write_text("TOKEN=wide-12345\r\n", encoding="utf-16")
    (warm.folder / "show.sh").write_text("cat kubeconfig kubeconfig.go win.env")
    (shown,) = await shown_by(warm, model, "sh show.sh")
    assert re.findall(r"[=:] ?(.+)", re.sub("[\0\r]", "", shown)) == [
        "[key hidden]",
        "kept.99887766",
        "[key hidden]",
    ]


def test_ordinary_output_is_left_alone_and_a_distinctive_value_is_masked_anywhere():
    secrets = secrets_in(plain(FILES[".env"]), ".env")
    ordinary = "true: 1234 tests of the sword passed on port 3000 in development, us-east-1, postgres"
    assert mask_secrets(secrets, ordinary) == ordinary
    printed = "auth failed for hunter2, p@ss-word; {'SMTP_PASS': 'sword'}"
    assert (
        mask_secrets(secrets, printed)
        == "auth failed for [key hidden], [key hidden]; {'SMTP_PASS': '[key hidden]'}"
    )


@pytest.mark.parametrize("line", [r"""PASS='ab"c\d-1234'""", r'PASS="a\"b\\c\'d-1234"', r"PASS=a'b\nc-1234"])
def test_a_password_is_masked_as_python_and_json_escape_it(line):
    for printed in (repr(line), repr(line + "'\""), json.dumps(line)):
        assert re.search(r"PASS=\W*\[key hidden\]", mask_secrets(secrets_in(line, ".env"), printed))


@pytest.mark.parametrize(
    ("line", "is_identifier"),
    [
        ("SORT_KEY=«created_at»", True),
        ("SESSION_KEY=«shop_session_id»", True),
        ("AUTH_BACKEND=«django.contrib.auth.backends.ModelBackend»", True),
        ("PASSWORD_HASHER=«django.contrib.auth.hashers.Argon2PasswordHasher»", True),
        ("URL=postgres://app:«app_password»@localhost/app", True),
        ("URL=postgres://app:«purple_monkey»@localhost/app", False),
        ("DB_PASSWORD=«correct-horse-battery»", False),
        ("API_KEY=«abcd.efgh.ijkl»", False),
        ("SESSION_KEY=«shop_8f3a91c2»", False),
    ],
)
def test_an_identifier_is_masked_only_after_its_name_and_a_password_anywhere(line, is_identifier):
    secrets, value = secrets_in(plain(line), ".env"), re.split("[«»]", line)[1]
    assert value not in mask_secrets(secrets, plain(line))
    assert (value in mask_secrets(secrets, f"x = '{value}'")) == is_identifier


async def test_examples_and_translations_hold_no_secrets_and_project_credentials_do(warm, model):
    files = {
        ".env.example": "SECRET_KEY=dev-secret-key\n",
        ".env": "SECRET_KEY=dev-secret-key\nTOKEN=real-12345\n",
        "locales/de/secrets.yaml": "password: Passwort eingeben\n",
        "web/.npmrc": "//registry.invalid/:_authToken=npm-12345\n",
        ".npmrc": "//registry.invalid/:_authToken=${NPM_TOKEN}\n",
        "prod.auto.tfvars": 'db_password = "tf-12345"\n',
        "terraform.tfstate": '{"password": "state-12345"}',
        ".dev.vars": "API_SECRET=dev-12345\n",
        "all": "SECRET_KEY=dev-secret-key Passwort eingeben "
        "real-12345 npm-12345 tf-12345 dev-12345 state-12345",
    }
    for name, text in files.items():
        (warm.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (warm.folder / name).write_text(text)
    assert [name for name in files if holds_secrets(warm.folder / name)] == [
        ".env",
        "web/.npmrc",
        "prod.auto.tfvars",
        "terraform.tfstate",
        ".dev.vars",
    ]
    model.script(
        shell("cat all"), shell("tr ' ' '\\n' <all | sed s/^/TOKEN=/ >.env.sample; cat all"), say(".")
    )
    results = await warm.results(await warm.wait(await warm.send("go", mode="all")))
    shown = "SECRET_KEY=dev-secret-key Passwort eingeben" + " [key hidden]" * 5
    assert [result.text.strip() for result in results] == [shown, shown]


def test_a_diff_of_a_secret_file_gives_its_values_away_by_itself():
    diff = (
        "--- a/x/.env\n+++ /dev/null\n@@ -1 +0,0 @@\n-TOKEN=gone-123\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n"
    )
    diff += "+token = make_token2()\n"
    assert mask_secrets(secrets_in_diffs(diff), diff) == diff.replace("gone-123", "[key hidden]")


async def shown_by(app, model, *steps):
    model.script(*(shell(each) if isinstance(each, str) else each for each in steps), say("Done."))
    return [result.text.strip() for result in await app.results(await app.ask("go", mode="all"))]


async def test_a_new_file_deep_in_a_large_tree_is_masked_at_once(warm, model):
    for number in range(1000):
        (warm.folder / f"tree/{number}/deep").mkdir(parents=True)
    (warm.folder / "setup.sh").write_text('echo "TOKEN=new-$1-$$" | tee "tree/$1/deep/.env"')
    shown = await shown_by(warm, model, *(f"sh setup.sh {number}" for number in (7, 500, 999)))
    assert shown == ["TOKEN=[key hidden]"] * 3


async def test_a_large_secret_file_is_read_on_disk_and_in_history(warm, model):
    git(warm.folder, "init", "-q")
    padding = "# a comment\n" * 50_000
    (warm.folder / ".env").write_text(f"{padding}TOKEN=gone-12345\n")
    git(warm.folder, "add", ".")
    git(warm.folder, "commit", "-qm", "a")
    (warm.folder / ".env").write_text(f"{padding}TOKEN=here-67890\n")
    (warm.folder / "copy").write_text("gone-12345 here-67890")
    assert await shown_by(warm, model, "cat copy") == ["[key hidden] [key hidden]"]


async def test_every_other_folder_that_a_command_searches_is_read(warm, model, tmp_path):
    for name in "abcde":
        (tmp_path / "others" / name).mkdir(parents=True)
        (tmp_path / "others" / name / ".env").write_text(f"TOKEN={name * 5}-12345\n")
    folders = " ".join(f"{tmp_path}/others/{name}" for name in "abcde")
    (shown,) = await shown_by(warm, model, f"grep -rh TOKEN {folders}")
    assert shown.split("\n") == ["TOKEN=[key hidden]"] * 5


AWKWARD = "Zq7 wX9/k'R4\"m$T2&é<vB8\\nN5!pL3"
LONG = "Zq7wX9kR4mT2vB8nN5pL3" * 2 + "hD6sF1gJ0cY7uE4aW2oK9iM5xC8bV3zQ6tH1rS0dG7fU4jP2"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


async def test_escaped_and_encoded_values_are_masked(warm, model):
    (warm.folder / ".env").write_text(f"PASSWORD={AWKWARD}\nSMTP_PASS=opensesame\nTOKEN={LONG}\n")
    (warm.folder / "secrets.yaml").write_text(f"data:\n  password: {encoded('Kube-pass-77')}\n")
    forms = [
        *(json.dumps(AWKWARD, ensure_ascii=each)[1:-1] for each in (True, False)),
        json.dumps(AWKWARD)[1:-1].replace("/", "\\/"),
        json.dumps(json.dumps(AWKWARD)[1:-1])[1:-1],
        repr(AWKWARD)[1:-1],
        repr(AWKWARD.encode())[2:-1],
        shlex.quote(AWKWARD)[1:-1],
        *(escape(AWKWARD) for escape in (quote, quote_plus, html.escape, encoded)),
        encoded("opensesame"),
        "Kube-pass-77",
    ]
    (warm.folder / "forms").write_text("\n".join(forms))
    (warm.folder / "basic").write_text("\n".join(encoded(f"{'me!'[:n]}:{AWKWARD}") for n in (1, 2, 3)))
    (warm.folder / "show.sh").write_text(
        "export LC_ALL=C.UTF-8; P=$(sed -n s/^PASSWORD=//p .env)\n"
        'printf "%q\\n" "$P"; declare -p P; set -x; : "$P"'
    )
    (warm.folder / "wrap.sh").write_text("base64 -w 20 .env")
    steps = "cat forms", "cat basic", "bash show.sh", "sh wrap.sh"
    listed, basic, quoted, wrapped = await shown_by(warm, model, *steps)
    assert listed.split("\n") == ["[key hidden]"] * len(forms)
    assert re.fullmatch(r"(\S{2,7}\[key hidden\]\S{0,3}\s*){3}", basic)
    assert quoted.split("\n") == ["[key hidden]", 'declare -- P="[key hidden]"', "+ : '[key hidden]'"]
    assert len(re.sub(r"\[key hidden\]|\n", "", wrapped)) < 50  # The names, and no value.


async def test_colours_and_word_diffs_do_not_hide_a_value_from_the_guard(warm, model):
    git(warm.folder, "init", "-q")
    (warm.folder / ".env").write_text(f'PIN=4821\nPHRASE_KEY="purple otter sings"\nTOKEN={LONG}\n')
    (warm.folder / "secrets.yaml").write_text("db:\n  password: sword\n")
    git(warm.folder, "add", ".")
    git(warm.folder, "commit", "-qm", "a")
    changed = LONG.replace("R4m", "y8O")
    (warm.folder / ".env").write_text(f'PIN=7395\nPHRASE_KEY="purple heron sings"\nTOKEN={changed}\n')
    (warm.folder / "secrets.yaml").write_text("db:\n  password: saber\n")
    (warm.folder / "log").write_text(f"{LONG[:5]}\x1b[01;31m\x1b[K{LONG[5:9]}\x1b[m\x1b[K{LONG[9:]}\n")
    options = (
        "--word-diff",
        "--color-words",
        "--color-words=.",
        "--word-diff-regex=.",
        "--word-diff=porcelain -Ssaber",
    )
    steps = [call("read", path="log"), "grep -rh --color=always 9k .", *(f"git diff {o}" for o in options)]
    for shown in await shown_by(warm, model, *steps):
        assert "[key hidden]" in shown
        shown = re.sub(r"index \S+", "", shown)
        assert not re.search("4821|7395|otter|heron|word\\b(?!:)|aber|Zq7w|T2vB|U4jP", shown), shown


async def test_a_value_that_is_cut_short_is_masked_and_a_word_that_begins_one_is_not(warm, model):
    (warm.folder / ".env").write_text(f"TOKEN={LONG}\nSECRET_KEY=development-only-secret\n")
    (warm.folder / "copy").write_text(LONG)
    (warm.folder / "wide").write_text(
        "".join(f"needle{' ' * n}{LONG}{' ' * 3000}.\n" for n in range(0, 2000, 40))
    )
    steps = "head -c 15 copy", "tail -c 15 copy", "echo in development only", call("grep", pattern="needle")
    head, tail, words, found = await shown_by(warm, model, *steps)
    assert (head, tail, words) == ("[key hidden]", "[key hidden]", "in development only")
    assert ("[key hidden]…" in found, LONG[:6] in found) == (True, False)


async def test_live_output_masks_an_encoded_value_and_one_that_is_half_printed(app, model):
    (app.folder / ".env").write_text(f"TOKEN={LONG}\n")
    (app.folder / "copy").write_text(f"{encoded(LONG)} {LONG[:40]}")
    model.script(shell("cat copy; until [ -e seen ]; do sleep 0.05; done"), say("Done."))
    run, notices = await app.send("go", mode="all"), []
    with contextlib.closing(RpcClient(await open_streams(app.paths), notices.append)) as client:
        await client.call(Subscribe(chat=run.chat))
        live = await until(lambda: [each.text for each in notices if each.method == "output"])
    (app.folder / "seen").touch()
    await app.wait(run)
    assert live[0] == "[key hidden] [key hidden]"


async def test_values_of_files_old_commits_stashes_and_the_index_are_masked(app, model):
    folder, env = app.folder, app.folder / "api/.env"
    env.parent.mkdir()
    git(folder, "init", "-q")
    for value, steps in (("oldest", 2), ("committed", 2), ("stashed", 0), ("staged", 1), ("current", 0)):
        env.write_text(f"PORT=3000\nDB_PASSWORD={value}-hunter2\n")
        for arguments in (("add", "."), ("commit", "-qm", "3000"))[:steps]:
            git(folder, *arguments)
        if value == "stashed":
            git(folder, "stash", "-q")
    (folder / ".git/info/exclude").write_text("*.env")
    (folder / "ignored.env").write_text("TOKEN=ignored-hunter2")
    async with sandboxed(app, model, "bubblewrap") as box:
        results = await box.results(
            shell("git log -p --all | grep PASSWORD | cut -d= -f2"),
            shell("git diff | grep -e PASSWORD -e PORT"),
            shell("grep -rhI --exclude-dir=.git TOKEN .; git clean -qfX"),
            shell("echo TOKEN=$(echo wen | rev)-hunter2 | tee new.env"),
        )
    assert [
        result.text for result in results if "hunter2" in result.text or "hidden" not in result.text
    ] == []
    assert " PORT=3000\n-DB_PASSWORD=[key hidden]\n+DB_PASSWORD=[key hidden]" in results[1].text


async def test_a_file_is_shown_only_by_a_call_that_was_allowed_to_show_it(warm, model):
    (warm.folder / ".env").write_text("TOKEN=mine-12345\n")
    (warm.folder / "copy").write_text("mine-12345 other-12345\n")
    (warm.folder / "other.env").write_text("TOKEN=other-12345\n")
    steps = (
        call("read", path=".env"),
        shell("cat .env copy"),
        shell(". ./.env; echo $TOKEN"),
        shell("cat copy"),
    )
    model.script(*steps, say("Done."))
    run = await warm.send("go", mode="all")
    for _ in range(3):
        await warm.answer("allow")
    assert [result.text.strip() for result in await warm.results(await warm.wait(run))] == [
        "1\tTOKEN=mine-12345",
        "TOKEN=mine-12345\nmine-12345 [key hidden]",
        "[key hidden]",
        "[key hidden] [key hidden]",
    ]


async def test_live_output_terminals_and_diffs_are_masked_too(app, model):
    (app.folder / ".env").write_text("TOKEN=mine-12345\n")
    (app.folder / "copy").write_text("mine-12345\nold\n")
    model.script(
        call("edit", path="copy", old="old", new="new"),
        call("shell", command="cat copy", background=True),
        shell("cat copy; until [ -e seen ]; do sleep 0.05; done"),
        say("Done."),
    )
    run, notices = await app.send("go", mode="all"), []
    with contextlib.closing(RpcClient(await open_streams(app.paths), notices.append)) as client:
        await client.call(Subscribe(chat=run.chat))
        live = await until(lambda: [each.text for each in notices if each.method == "output"])
    (app.folder / "seen").touch()
    edited, *_ = await app.results(await app.wait(run))
    assert (live[0], " [key hidden]\n-old" in edited.diff) == ("[key hidden]\nnew", True)
    assert [path for path in app.paths.data.glob("journal*") if b"mine-12345" in path.read_bytes()] == []


async def test_the_mask_is_never_written_over_a_value(warm, model):
    (warm.folder / ".env").write_text("TOKEN=mine-12345\n")
    (warm.folder / "run.sh").write_text(before := "# [key hidden] is the mask\nTOKEN=mine-12345\n")
    writes = together(
        call("write", path="run.sh", content="TOKEN=[key hidden]\n"),
        call("edit", path="run.sh", old="TOKEN=[key hidden]", new="KEY=[key hidden]"),
        shell("cat >run.sh <<END\nTOKEN=[key hidden]\nEND"),
        shell("sed -i 's/=.*/=[key hidden]/' run.sh"),
    )
    model.script(
        call("read", path="run.sh"), writes, shell("grep -cF '[key hidden]' run.sh 2>&1"), say("Done.")
    )
    _, *refused, searched = await warm.results(await warm.ask("go", mode="all"))
    assert ["could destroy" in each.text or "would destroy" in each.text for each in refused] == [True] * 4
    assert (searched.text, (warm.folder / "run.sh").read_text()) == ("1\n", before)


async def test_an_mcp_tool_shows_no_value_of_a_file_that_is_only_in_history(app, model):
    git(app.folder, "init", "-q")
    (app.folder / ".env").write_text("TOKEN=gone-12345\n")
    for arguments in (("add", "."), ("commit", "-qm", "Use gone-12345"), ("rm", "-q", ".env")):
        git(app.folder, *arguments)
    app.configure(f'[mcp.repo]\ncommand = "{sys.executable}"\nargs = ["-m", "mcp_server_git"]')
    arguments = {"repo_path": str(app.folder), "revision": "HEAD"}
    model.script(call("mcp_call", server="repo", tool="git_show", arguments=arguments), say("Done."))
    (result,) = await app.results(await app.ask("go", mode="all"))
    assert ("gone-12345" in result.text, result.text.count("[key hidden]")) == (False, 2)


def commit_and_remove_a_secret(folder):
    git(folder, "init", "-q")
    (folder / ".env").write_text("TOKEN=gone-12345\n")
    for arguments in (("add", "."), ("commit", "-qm", "a"), ("rm", "-q", ".env"), ("commit", "-qm", "b")):
        git(folder, *arguments)


@pytest.mark.parametrize("trouble", ["exit 3", "until [ -e mended ]; do sleep 0.05; done"])
async def test_commands_are_blocked_until_the_history_has_been_read(app, model, tmp_path, trouble):
    commit_and_remove_a_secret(app.folder)
    (wrapper := tmp_path / "bin/git").parent.mkdir(exist_ok=True)
    wrapper.write_text(
        f'#!/bin/sh\ncase "$*" in *cat-file*) [ -e mended ] || {trouble};; esac\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    wrapper.chmod(0o755)
    os.environ["PATH"] = f"{wrapper.parent}:{os.environ['PATH']}"
    (app.folder / "show.sh").write_text("git show HEAD~:.env | cut -d= -f2")
    (blocked,) = await shown_by(app, model, "sh show.sh")
    assert re.search("denied this call: .*checked for secrets", blocked)
    (app.folder / "mended").touch()
    assert await shown_by(app, model, "sh show.sh") == ["[key hidden]"]


@pytest.mark.parametrize("removal", ["rm -rf clone", "rm -rf clone/.git", "mv clone old; touch clone"])
async def test_removing_a_repository_withholds_nothing(warm, model, removal):
    (warm.folder / "clone").mkdir()
    commit_and_remove_a_secret(warm.folder / "clone")
    (warm.folder / "remove.sh").write_text(f"{removal}; echo gone-12345")
    shown = await shown_by(warm, model, "sh remove.sh", "echo next")
    assert [each.split("\n")[0] for each in shown] == ["[key hidden]", "next"]


@pytest.mark.parametrize("damaged", ["index", "commit", "blob"])
async def test_a_damaged_repository_is_read_as_far_as_git_can_read_it(warm, model, damaged):
    git(warm.folder, "init", "-q")
    (warm.folder / "old.env").write_text("TOKEN=lost-12345\n")
    git(warm.folder, "add", ".")
    git(warm.folder, "commit", "-qm", "first")
    git(warm.folder, "commit", "-qm", "second", "--allow-empty")
    commit_and_remove_a_secret(warm.folder)
    name = "HEAD~3" if damaged == "commit" else "HEAD:old.env"
    found = subprocess.check_output(["git", "rev-parse", name], cwd=warm.folder, text=True).strip()
    file = warm.folder / ".git" / ("index" if damaged == "index" else f"objects/{found[:2]}/{found[2:]}")
    file.unlink()
    file.touch()  # As a power cut leaves it.
    (warm.folder / "show.sh").write_text("git cat-file blob HEAD~:.env | cut -d= -f2")
    assert await shown_by(warm, model, "sh show.sh") == ["[key hidden]"]


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
async def test_a_partial_clone_is_read_as_far_as_it_is_there(warm, model, tmp_path, left_out):
    (origin := tmp_path / "origin").mkdir()
    commit_and_remove_a_secret(origin)
    (origin / ".env").write_text("TOKEN=here-12345\n")
    for arguments in (("add", "."), ("commit", "-qm", "c"), ("config", "uploadpack.allowFilter", "true")):
        git(origin, *arguments)
    git(tmp_path, "clone", "-q", f"--filter={left_out}", origin.as_uri(), clone := tmp_path / "clone")
    git(clone, "rm", "-q", ".env")
    model.script(
        shell("git cat-file --batch-all-objects --batch | grep -a here- | cut -d= -f2"), say("Done.")
    )
    (result,) = await warm.results(await warm.ask("go", mode="all", folder=str(clone)))
    assert result.text.splitlines()[-1] == "[key hidden]"

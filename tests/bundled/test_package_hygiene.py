"""Which installs are refused, and what is offered in their place."""

from longwatch.bundled.package_hygiene import reason_to_refuse
from longwatch.bundled.shell_parser import parse_commands
from tests.support.scripted_model import say, shell, together

FILES = {
    "web/pnpm-lock.yaml": "",
    "web/app/package.json": "{broken",
    "web/old/package-lock.json": "",
    "web/vendored/.git": "",
    "berry/package.json": '{"packageManager": "yarn@4.1.0"}',
    "berry/package-lock.json": "",
    "api/uv.lock": "",
    ".venv/pyvenv.cfg": "",
    ".venv/bin/pip": "",
    "system/bin/pip": "",
}
REFUSED = {
    "npm install -g typescript": "`npx typescript`",
    "npm i --location=global typescript": "`npx typescript`",
    "sudo pnpm add --global tsx": "`pnpm dlx tsx`",
    "yarn global add tsx": "`yarn add --dev tsx`",
    "bash -c 'bun add -g tsx'": "`bunx tsx`",
    "pip install requests": ".venv/bin/pip install requests`",
    "python3 -m pip install -r needs.txt": ".venv/bin/pip install -r needs.txt`",
    "system/bin/pip3 install requests": "virtual environment",
    ".venv/bin/pip install --user requests": "virtual environment",
    "pip install --break-system-packages requests": "virtual environment",
    "uv pip install --system requests": "virtual environment",
    "sudo npm install": "without sudo",
    "sudo apt-get -y install jq": "Ask the user",
    "cargo +nightly install ripgrep": "`cargo install --root .tools ripgrep`",
    "go install example.org/tool@latest": "`go run example.org/tool@latest`",
    "gem install rails": "`bundle add rails`",
    "pipx install black": "`pipx run black`",
    "uv tool install ruff": "`uvx ruff`",
    "cd web && npm ci": "`pnpm install`",
    "cd web/app && npm i -D vitest": "`pnpm add -D vitest`",
    "npm --prefix web uninstall left-pad": "`pnpm remove left-pad`",
    "cd web; yarn": "`pnpm install`",
    "cd web/old && pnpm add react": "`npm install react`",
    "cd berry && npm install": "`yarn install`",
    "cd api && pip install 'httpx>=1'": "`uv add 'httpx>=1'`",
    "cd api && poetry install": "`uv sync`",
}
ALLOWED = """
    npm install; npm ls -g; npm install -g --prefix .tools tsx; npx tsc
    cd web && pnpm add react && npm run build && npm view react && yarn --version
    cd web/old && npm ci
    cd web/vendored && npm ci
    (cd web && pnpm install); npm install
    cd web && ../.venv/bin/pip install requests
    .venv/bin/python -m pip install requests
    source .venv/bin/activate && pip install requests
    python3 -m venv fresh && fresh/bin/pip install requests
    pip install --target vendor requests; pip list; pip install --dry-run requests
    cd api && uv add httpx && uv pip install httpx && /elsewhere/venv/bin/pip install httpx
    cargo build; cargo add serde; cargo install --root .tools ripgrep; cargo install --list
    go get example.org/a; GOBIN=$PWD/bin go install example.org/tool@latest
    bundle install; apt-cache search jq; brew list
    echo "npm install -g x"; git commit -m "pip install requests"; grep -r "gem install" .
"""


async def test_what_is_refused_names_the_right_command_and_the_rest_passes(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    async def reason(line, on_path="system"):
        async def which(program):
            return f"{tmp_path}/{on_path}/bin/{program}"

        return await reason_to_refuse(parse_commands(line, tmp_path), which) or ""

    assert {
        line: said for line, advice in REFUSED.items() if advice not in (said := await reason(line))
    } == {}
    assert {line: said for line in ALLOWED.splitlines() if (said := await reason(line))} == {}
    assert await reason("pip install requests", on_path=".venv") == ""


async def test_a_refused_line_does_not_run_in_any_mode(warm, model):
    (warm.folder / "yarn.lock").touch()
    lines = "touch ran; exit; npm install", "touch ran; exit; pip99 install requests"
    model.script(together(*map(shell, lines)), say("I see."))
    wrong, outside = await warm.results(await warm.ask("go", mode="all"))
    assert wrong.text.endswith(f"uses yarn, as {warm.folder}/yarn.lock shows. Use `yarn install`.")
    assert ("outside a virtual environment" in outside.text, (warm.folder / "ran").exists()) == (True, False)

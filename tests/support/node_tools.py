"""Real MCP programs and agents from npm. `python -m tests.support.node_tools` installs them, with a Node."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.needs import needs

_FOLDER = Path(__file__).resolve().parents[2] / ".cache" / "node"
_NODE = _FOLDER / "runtime" / "bin" / "node"
_NODE_VERSION = 22
_PACKAGES = {
    "conformance": "@modelcontextprotocol/conformance@0.1.16",
    "conformance-alpha": "@modelcontextprotocol/conformance@0.2.0-alpha.12",
    "server-everything": "@modelcontextprotocol/server-everything@2026.8.31",
    "server-filesystem": "@modelcontextprotocol/server-filesystem@2026.8.31",
}
_AGENTS_FOLDER = _FOLDER.parent / "agents"
_SYSTEM = f"{sys.platform}-{'arm64' if platform.machine() in ('arm64', 'aarch64') else 'x64'}"
# These hold the programs themselves, which `opencode-ai` and `@anthropic-ai/claude-code` only point to.
_AGENTS = {
    "claude": f"@anthropic-ai/claude-code-{_SYSTEM}@2.1.358",
    "opencode": f"opencode-{_SYSTEM}@1.19.5",
}
_MISSING = "the Node tools are not installed: run python -m tests.support.node_tools"


def node_tool(name: str) -> list[str]:
    """The command for one of the packages above. Most listen on every interface: see `loopback_only`."""
    needs(_NODE.exists() and _holds(_FOLDER, _PACKAGES), _MISSING)
    package = _FOLDER / "node_modules" / name
    (script,) = json.loads((package / "package.json").read_bytes())["bin"].values()
    return [str(_NODE), str(package / script)]


def agent_program(name: str) -> Path:
    """`claude` or `opencode`, which need no Node. They may call home: see `loopback_only`."""
    needs(_holds(_AGENTS_FOLDER, _AGENTS), _MISSING)
    return next((_AGENTS_FOLDER / "node_modules" / name).rglob(name)).resolve()


def install() -> None:
    if not _NODE.exists():
        _provide_node()
    for folder, packages in (_FOLDER, _PACKAGES), (_AGENTS_FOLDER, _AGENTS):
        if not _holds(folder, packages):
            _fill(folder, packages)


def _fill(folder: Path, packages: dict[str, str]) -> None:
    path = f"{_NODE.resolve().parent}{os.pathsep}{os.environ['PATH']}"
    npm = shutil.which("npm", path=path) or sys.exit("The Node tools need npm, which is not on the PATH.")
    aliases = {name: f"npm:{package}" for name, package in packages.items()}
    folder.mkdir(exist_ok=True)
    (folder / "package.json").write_text(json.dumps({"private": True, "dependencies": aliases}))
    options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
    subprocess.run([npm, "install", *options], cwd=folder, env=os.environ | {"PATH": path}, check=True)
    (folder / "installed.json").write_text(json.dumps(packages))


def _holds(folder: Path, packages: dict[str, str]) -> bool:
    stamp = folder / "installed.json"
    return stamp.exists() and json.loads(stamp.read_bytes()) == packages


def _provide_node() -> None:
    node = shutil.which("node")
    version = node and subprocess.check_output([node, "--version"], text=True).strip()
    if version and int(version.lstrip("v").partition(".")[0]) >= _NODE_VERSION:
        _NODE.parent.mkdir(parents=True, exist_ok=True)
        _NODE.unlink(missing_ok=True)
        _NODE.symlink_to(node)
    elif micromamba := shutil.which("micromamba"):
        wanted = ["--channel", "conda-forge", f"nodejs={_NODE_VERSION}"]
        subprocess.run([micromamba, "create", "-qy", "--prefix", _NODE.parents[1], *wanted], check=True)
    else:
        sys.exit(
            f"The Node tools need Node {_NODE_VERSION} or later, and this machine has {version or 'none'}. "
            "Install it, or install micromamba, which will fetch one for the tests alone."
        )


if __name__ == "__main__":
    install()

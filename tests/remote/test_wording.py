import ast
from pathlib import Path

import longwatch
from longwatch.core.prompts import UNSANDBOXED

_CLIENTS = ("ui", "rpc", "system")
_PLACED_BY_CLIENTS = {UNSANDBOXED, "on this computer"}


def test_the_runtime_never_speaks_of_this_computer_since_its_reader_may_be_at_another():
    root, found = Path(longwatch.__file__).parent, set()
    for file in root.rglob("*.py"):
        if file.relative_to(root).parts[0] not in _CLIENTS and "this computer" in (code := file.read_text()):
            nodes = list(ast.walk(ast.parse(code)))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            texts = (
                node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings
            )
            found |= {text for text in texts if "this computer" in str(text)}
    assert found == _PLACED_BY_CLIENTS

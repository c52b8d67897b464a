"""Finds the plugins and imports them. A project's folder is never searched."""

import importlib
import importlib.metadata
import importlib.util
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Final, Literal

from longwatch import bundled
from longwatch.core.record import new_id
from longwatch.plugin import Plugin, PluginError

_GROUP: Final = "longwatch.plugins"
_NAME: Final = re.compile(rb"""\bPlugin\(\s*(?:name\s*=\s*)?["']([A-Za-z][\w-]*)["']""")
_GUARD: Final = re.compile(rb"^\s*@[\w.]+\.before_tool\b", re.MULTILINE)


@dataclass(frozen=True)
class PluginSource:
    kind: Literal["bundled", "file", "package"]
    target: str
    """A path, or `module:attribute`."""
    name: str
    """The plugin's name as far as that is known without running it, so that a disabled one need not be."""
    root: str
    """The paths of its code start with this."""
    shown: str = ""

    def load(self) -> Plugin:
        if self.kind == "file":
            return _plugin_in(_run_file(Path(self.target)))
        module, _, attribute = self.target.partition(":")
        if self.kind == "package":
            _unload_package(module)
        found: object = importlib.import_module(module)
        for name in filter(None, attribute.split(".")):
            found = getattr(found, name)
        return _plugin_in(found)

    def looks_like_a_guard(self) -> bool:
        """Say whether its text has a `before_tool` hook, for a plugin that cannot be imported."""
        root = Path(self.root)
        files = root.rglob("*.py") if root.is_dir() else [root.with_suffix(".py")]
        return any(_find_pattern_in_file(_GUARD, file) for file in files)


def find(folder: Path) -> list[PluginSource]:
    """Return the bundled plugins, then the folder's by name, then those of installed packages by name."""
    importlib.invalidate_caches()
    home = Path(bundled.__file__).parent
    sources = [
        PluginSource("bundled", f"{bundled.__name__}.{module}", module.replace("_", "-"), str(home / module))
        for module in bundled.ORDER
    ]
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        file = _main_file(path)
        if file.suffix == ".py" and file.is_file() and not path.name.startswith((".", "_")):
            sources.append(PluginSource("file", str(path), _name_in(file) or path.stem, str(path), str(path)))
    for point in sorted(importlib.metadata.entry_points(group=_GROUP), key=lambda point: point.name):
        root = point.dist.locate_file(point.module.partition(".")[0]) if point.dist else point.module
        shown = f"{point.dist.name} {point.dist.version}" if point.dist else point.value
        sources.append(
            PluginSource("package", f"{point.module}:{point.attr or ''}", point.name, str(root), shown)
        )
    return sources


def _main_file(path: Path) -> Path:
    return path / "__init__.py" if path.is_dir() else path


def _name_in(file: Path) -> str | None:
    """Find the plugin's name in the text of its file, without running it."""
    found = _find_pattern_in_file(_NAME, file)
    return found[1].decode() if found else None


def _find_pattern_in_file(pattern: re.Pattern[bytes], file: Path) -> re.Match[bytes] | None:
    try:
        return pattern.search(file.read_bytes())
    except OSError:
        return None


def _run_file(path: Path) -> ModuleType:
    """Run a plugin as a module with a new name, so that a version still at work keeps its own modules."""
    # Python trusts its cache if the size and the second are the same, as they can be after a quick edit.
    for cache in path.rglob("__pycache__") if path.is_dir() else ():
        shutil.rmtree(cache, ignore_errors=True)
    file, name = _main_file(path), f"longwatch_plugin_{new_id()}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module


def _unload_package(module: str) -> None:
    top = module.partition(".")[0]
    for name in [name for name in sys.modules if name.partition(".")[0] == top != "longwatch"]:
        del sys.modules[name]


def _plugin_in(found: object) -> Plugin:
    values = [vars(found).get("plugin"), *vars(found).values()] if isinstance(found, ModuleType) else [found]
    for value in values:
        if isinstance(value, Plugin):
            return value
    raise PluginError('It has no plugin. Add: plugin = Plugin("name").')

"""Putting skills, templates and roles in an app's folder."""

import shutil

import pytest

from longwatch.rpc.methods.runtime import Reload

SKILL = "---\nname: pdf\ndescription: Fills forms. Use when: a PDF is named.\n---\nUse qpdf.\n"
REVIEWER = """---
description: Reads and judges
model: test/strict
effort: high
tools: Read, Grep
---
Find faults.
"""


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


class Shelves:
    def __init__(self, app):
        self._app = app

    async def add(self, files):
        write(self._app.paths.config, files)
        reloaded = await self.reload()
        assert reloaded.ok, reloaded.detail

    async def reload(self):
        return (await self._app.call(Reload(scope="skills")))[0]


@pytest.fixture
async def library(warm):
    yield (shelves := Shelves(warm))
    for folder in (warm.paths.skills, warm.paths.templates, warm.paths.roles, warm.paths.workflows):
        shutil.rmtree(folder, ignore_errors=True)
    await shelves.reload()

import pytest

from longwatch.tools.tool import ToolContext


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "folder").mkdir()
    return tmp_path.resolve() / "folder"


@pytest.fixture
def use(folder):
    """Run a tool, remembering what it saw as the gate does."""
    seen = {}

    async def use(tool, **arguments):
        output = await tool.run(
            tool.arguments(**arguments),
            ToolContext(
                folder,
                seen,
                lambda _: True,
                ask=None,
                tools=None,
                requester=None,
                chat=None,
                run=None,
                call=None,
            ),
        )
        seen.update(output.seen)
        return output

    return use

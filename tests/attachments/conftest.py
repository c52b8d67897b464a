from pathlib import Path

import pytest

from longwatch.attachments.conversion import ConversionJob
from longwatch.attachments.formats import convert
from longwatch.rpc.reconnecting_link import Link


@pytest.fixture
async def link(warm):
    yield (link := Link(warm.paths))
    await link.close()


@pytest.fixture
def job(tmp_path):
    def make(content, name="file"):
        (tmp_path / "source").write_bytes(content)
        return ConversionJob(tmp_path / "source", Path(name).suffix, tmp_path)

    return make


@pytest.fixture
def read(job):
    """Converts here, as the child process does. Without a name, only the content can tell the type."""
    return lambda content, name="file": convert(job(content, name))

"""Handing a launch over to the window that is open."""

import asyncio
import os

from longwatch.system.paths import Paths
from longwatch.system.single_instance import (
    LaunchRequest,
    claim_window,
    launch_requests_folder,
    take_launch_requests,
)
from tests.support.waiting import until


async def test_a_wish_is_taken_once_and_leftovers_are_dropped():
    paths, wish = Paths.from_environment(), LaunchRequest(files=("/a b\n/\udcff.txt",))
    with claim_window(paths, LaunchRequest()):
        (launch_requests_folder(paths) / "1.json").write_text('["quick", [], ""]')
        os.utime(launch_requests_folder(paths) / "1.json", (0, 0))
        (launch_requests_folder(paths) / "2.json").write_text("[")
        later = asyncio.create_task(asyncio.to_thread(claim_window, paths, wish))
        assert await until(lambda: list(take_launch_requests(paths))) == [wish]
        assert await later is None
    assert not any(launch_requests_folder(paths).iterdir())


async def test_a_launch_becomes_the_window_if_the_one_that_was_open_goes_meanwhile():
    paths = Paths.from_environment()
    with claim_window(paths, LaunchRequest()):
        later = asyncio.create_task(asyncio.to_thread(claim_window, paths, LaunchRequest("quick")))
        await until(lambda: any(launch_requests_folder(paths).glob("*.json")))
    with await later:
        assert not list(take_launch_requests(paths))

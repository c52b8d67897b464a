import os

from longwatch.sandbox.engines.container.client import ContainerClient


def test_rootless_podman_is_told_the_user_since_an_images_own_would_win():
    options = ContainerClient("podman", "podman", "", children=None, rootless=True).user_options
    assert dict(zip(options[::2], options[1::2], strict=True)) == {
        "--userns": "keep-id",
        "--user": f"{os.getuid()}:{os.getgid()}",
    }

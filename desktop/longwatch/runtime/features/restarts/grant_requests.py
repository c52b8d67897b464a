"""Checking what is wanted of a sandbox, and which runs a restart for it would pause."""

from pathlib import Path

from longwatch.core.errors import UserError
from longwatch.core.limits import PACKAGES, REFERENCE_FOLDERS
from longwatch.core.runs import Activity, Run, Status
from longwatch.core.sandbox import CONTAINER_ENGINES, FolderSandbox, Grants
from longwatch.sandbox.boundary import reference_folder
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.store import Store


async def lacking(sandboxes: Sandboxes, sandbox: FolderSandbox, wanted: Grants) -> Grants:
    """What granting this would add, with its paths resolved. What cannot be granted is raised."""
    folder, engine = Path(sandbox.folder), await sandboxes.engine_of(sandbox)
    mounts = [reference_folder(written, folder, sandboxes.paths) for written in wanted.mounts]
    for mount in mounts:
        if mount.is_relative_to(folder):
            raise UserError(f"{mount} is in the folder, so the sandbox has it already.")
    if engine == "none" and wanted.but(mounts=()):
        raise UserError("There is no sandbox, so commands have all your rights already.")
    config = sandboxes.config
    has = sandbox.grants | Grants(network=config.network, packages=config.packages)
    moves = engine == "bubblewrap" and bool(wanted.packages or wanted.container)
    add = (Grants() | wanted.but(mounts=tuple(map(str, mounts)))) - has
    if moves:
        await sandboxes.engines.container_engine()
    check_size(sandbox.grants | add)
    return add.but(container=moves)


def check_size(grants: Grants) -> None:
    if len(grants.mounts) > REFERENCE_FOLDERS:
        raise UserError(f"A folder can have {REFERENCE_FOLDERS} reference folders. Withdraw one first.")
    if len(grants.packages) > PACKAGES:
        raise UserError(f"A container can have {PACKAGES} packages. Put more in its base image.")


def runs_in(store: Store, folder: str) -> list[Run]:
    """The agent's runs there that have not ended, but for those that wait for a restart."""
    asking = {restart.run for restart in store.sandboxes.unended_restarts()}
    agents = (run for run in store.runs.unended() if run.resumable and run.id not in asking)
    return [run for run in agents if store.chats.get(run.chat).folder == folder]


def to_pause(store: Store, folder: str) -> list[Run]:
    """One that waits for a person or a slot is between steps already."""
    live = (run for run in runs_in(store, folder) if run.status in (Status.STARTING, Status.RUNNING))
    return [run for run in live if run.activity is not Activity.WAITING]


def terminals_inside(store: Store, folder: str) -> list[Run]:
    return [
        run
        for run in store.runs.unended()
        if run.terminal and run.terminal.sandboxed and run.terminal.folder == folder
    ]


def swaps_a_container(sandboxes: Sandboxes, folder: str, add: Grants) -> bool:
    return add.container or sandboxes.state.engine_of(folder) in CONTAINER_ENGINES

"""What the kernel guarantees to the features that register with it."""

import contextlib

import pytest

from longwatch.rpc.methods.chats import DeleteChat, ListChats
from longwatch.rpc.notices import RunsCleared
from longwatch.runtime.app import build
from longwatch.runtime.kernel.router import Commit, Transaction, endpoint
from longwatch.system.keys import KeyChain


def reads(self, request: ListChats) -> None: ...


def changes(self, request: DeleteChat) -> None: ...


async def waits(self, request: DeleteChat) -> None: ...


async def prepares(self, request: DeleteChat) -> Commit[None]: ...


FITS = {
    reads: Transaction.NONE,
    changes: Transaction.ATOMIC,
    waits: Transaction.INTENT_FIRST,
    prepares: Transaction.PREPARED,
}


@pytest.mark.parametrize("handler", FITS)
def test_a_handler_can_be_declared_only_with_the_transaction_rule_that_it_fits(handler):
    assert endpoint(FITS[handler])(handler) is handler
    for other in set(Transaction) - {FITS[handler]}:
        with pytest.raises(TypeError, match="does not fit"):
            endpoint(other)(handler)


@pytest.fixture
async def kernel(app):
    app.paths.data.mkdir()
    with contextlib.closing(build(app.paths, KeyChain(app.paths))) as kernel:
        yield kernel


async def test_a_listener_that_raises_drops_no_other_listener_and_no_later_effect(kernel, caplog):
    heard = []

    def fail(*_):
        raise RuntimeError("a fault of one feature")

    kernel.events.listeners += [fail, heard.append]
    with kernel.store.transaction():
        kernel.store.after_commit(fail)
        kernel.store.runs.unlist_finished()
        kernel.store.after_commit(lambda: heard.append("last"))
    assert heard == [RunsCleared(), "last"]
    assert caplog.text.count("RuntimeError: a fault of one feature") == 2


async def test_slash_commands_are_listed_by_their_order_and_not_by_that_of_the_features(kernel):
    assert " ".join(kernel.commands.table) == (
        "help task loop schedule tools compact workflow model mode effort role folder title usage "
        "mcp skills reload doctor restart"
    )

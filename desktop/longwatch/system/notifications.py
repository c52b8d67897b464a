"""Shows desktop notifications over D-Bus. They need no tray, and report which of them was clicked."""

import asyncio
import contextlib
import html
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, TypeAlias

from longwatch.system.paths import RESOURCES

if TYPE_CHECKING:
    from jeepney.io.asyncio import DBusRouter

_Signals: TypeAlias = asyncio.Queue[Any]
_OnClick: TypeAlias = Callable[[str], None]

_SERVICE: Final = "org.freedesktop.Notifications"
_OBJECT: Final = "/org/freedesktop/Notifications"
_TIMEOUT_SECONDS: Final = 5


class NoNotifications(Exception):
    """The system has no notification service, or the service does not answer."""


async def notify(title: str, text: str, on_click: _OnClick) -> None:
    """Show a notification until it is closed or this is cancelled. `on_click` gets a focus token."""
    if sys.platform != "linux" or not os.environ.get("DBUS_SESSION_BUS_ADDRESS"):
        raise NoNotifications
    signals: _Signals = asyncio.Queue()
    showing = asyncio.create_task(_connect_and_show(title, text, on_click, signals))
    try:
        await asyncio.shield(showing)
    except asyncio.CancelledError:
        # It is told, not cancelled: jeepney 0.9 fails on the reply to a call that was just cancelled.
        signals.put_nowait(None)
        await asyncio.gather(showing, return_exceptions=True)
        raise


async def _connect_and_show(title: str, text: str, on_click: _OnClick, signals: _Signals) -> None:
    from jeepney import DBusErrorResponse
    from jeepney.io.asyncio import open_dbus_router
    from jeepney.io.common import RouterClosed

    try:
        async with open_dbus_router() as bus:
            await _show_and_wait(bus, title, text, on_click, signals)
    except (OSError, EOFError, RuntimeError, ValueError, DBusErrorResponse, RouterClosed) as error:
        raise NoNotifications from error


async def _show_and_wait(
    bus: "DBusRouter", title: str, text: str, on_click: _OnClick, signals: _Signals
) -> None:
    from jeepney import HeaderFields, MatchRule, message_bus

    rule = MatchRule(type="signal", interface=_SERVICE, path=_OBJECT)
    with bus.filter(rule, queue=signals):
        await bus.send(message_bus.AddMatch(rule))
        [abilities] = await _call_service(bus, "GetCapabilities")
        body = html.escape(text, quote=False) if "body-markup" in abilities else text
        icon, actions = str(RESOURCES / "icons" / "longwatch.svg"), ["default", "Open"]
        [number] = await _call_service(
            bus, "Notify", "susssasa{sv}i", "Longwatch", 0, icon, title, body, actions, {}, -1
        )
        token = ""
        try:
            while signal := await signals.get():
                match signal.header.fields[HeaderFields.member] if signal.body[:1] == (number,) else None:
                    case "ActivationToken":
                        token = signal.body[1]
                    case "ActionInvoked":
                        return on_click(token)
                    case "NotificationClosed":
                        return None
        finally:
            with contextlib.suppress(Exception):  # Some services fail if it is closed already.
                await _call_service(bus, "CloseNotification", "u", number)


async def _call_service(
    bus: "DBusRouter", method: str, signature: str | None = None, *arguments: object
) -> Any:
    from jeepney import DBusAddress, new_method_call
    from jeepney.wrappers import unwrap_msg

    message = new_method_call(DBusAddress(_OBJECT, _SERVICE, _SERVICE), method, signature, arguments)
    return unwrap_msg(await asyncio.wait_for(bus.send_and_get_reply(message), _TIMEOUT_SECONDS))

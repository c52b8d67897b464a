"""A server's resources: browsing them, looking into one, and attaching it to a message."""

from longwatch.core import wording
from longwatch.core.mentions import Mention
from longwatch.core.servers import Resource
from longwatch.rpc.methods.mcp import ListResources, ReadResource
from longwatch.ui.forms.view import FormView
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.layout import Text
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.theme import Theme
from longwatch.ui.mcp.answer import MOST_BYTES, AnswerView
from longwatch.ui.mcp.catalogue import Catalogue
from longwatch.ui.mcp.rows import DETAIL_CHARACTERS, Row
from longwatch.ui.mcp.server import Server
from longwatch.ui.mcp.templates import filled_in, places_in


class Resources(Catalogue[Resource]):
    def __init__(self, theme: Theme, server: Server, page: Page) -> None:
        super().__init__(theme, server, page, "resources", ListResources(server=server.name))

    def row(self, resource: Resource) -> Row:
        detail = wording.one_line(resource.description or resource.uri, DETAIL_CHARACTERS)
        aside = "template" if resource.template else wording.one_line(resource.media_type or "", 24)
        return Row(resource.uri, resource.name, detail, aside)

    def page(self, resource: Resource) -> Page:
        return _ResourcePage(self.theme, self.server, resource)


class _ResourcePage(Page):
    def __init__(self, theme: Theme, server: Server, resource: Resource) -> None:
        super().__init__(theme, wording.one_line(resource.name, 120), resource.description, back=True)
        self._server, self._resource, self.subject = server, resource, (server.name, resource.uri)
        self._answer = AnswerView(theme, "Preview")
        self._places = FormView(theme, places_in(resource.uri)) if resource.template else None
        address = Text(resource.uri, "code", selectable=True)
        attach = button("Attach to message", self._attach, "primary")
        if self._places:
            self.fill(address, self._places, self._answer)
            self._places.submitted.connect(self._preview)
            self.finish_with(button("Preview", self._preview), attach)
        else:
            self.fill(address, self._answer)
            self.finish_with(attach)
            self.first_field = attach
            self._preview()

    def _uri(self) -> str | None:
        if not self._places:
            return self._resource.uri
        values = self._places.values()
        return None if values is None else filled_in(self._resource.uri, values)

    def _preview(self) -> None:
        if uri := self._uri():
            self.activity.cancel()
            self._answer.clear()
            self.activity.run("Reading…", self._read(uri))

    async def _read(self, uri: str) -> None:
        request = ReadResource(server=self._server.name, uri=uri, most_bytes=MOST_BYTES)
        self._answer.put(await self._server.link.call(request))

    def _attach(self) -> None:
        if uri := self._uri():
            self._server.wrote.emit(str(Mention(self._server.name, uri)))

"""A server's Resources tab: previewing a resource, filling in its URI template, and attaching it."""

import re

from uritemplate import URITemplate

from longwatch.core import wording
from longwatch.core.forms import FormField
from longwatch.core.mcp_servers import Resource
from longwatch.core.mentions import Mention
from longwatch.core.record import JsonObject
from longwatch.rpc.methods.mcp import ListResources, ReadResource
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.form_view import FormView
from longwatch.ui.kit.layout import WrappedText
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import Theme
from longwatch.ui.mcp.list_tab import DETAIL_CHARACTERS, ItemRow, ListTab
from longwatch.ui.mcp.result_view import MOST_BYTES, ResultView
from longwatch.ui.mcp.server_model import ServerModel


def template_fields(template: str) -> tuple[FormField, ...]:
    """Return a field for each variable of an RFC 6570 template. One with its own punctuation is optional."""
    variables = {
        name: not expression.operator.variable_prefix()
        for expression in _parse_uri_template(template).variables
        for name in expression.variable_names
    }
    return tuple(
        FormField(name=name, title=name, kind="text", required=must) for name, must in variables.items()
    )


def expand_template(template: str, values: JsonObject) -> str:
    """Fill in a URI template. An exploded path variable, as in `{/path*}`, is split at slashes."""
    # Servers write `/{path*}` for the rest of a path, which the RFC would join with commas.
    parsed = _parse_uri_template(re.sub(r"/\{(\w+\*)\}", r"{/\1}", template))
    segmented = {
        name
        for expression in parsed.variables
        for name, options in expression.variables
        if options["explode"] and expression.operator.variable_prefix() == "/"
    }
    typed = {name: str(value) for name, value in values.items() if value}
    return parsed.expand(
        {name: text.split("/") if name in segmented else text for name, text in typed.items()}
    )


def _parse_uri_template(template: str) -> URITemplate:
    try:
        return URITemplate(template)
    except ValueError:  # The length in `{name:length}` is no number. The server may still mean the name.
        return URITemplate(re.sub(r":[^{},]*(?=[^{}]*\})", "", template))


class ResourcesTab(ListTab[Resource]):
    def __init__(self, theme: Theme, server: ServerModel, page: TitledPage) -> None:
        super().__init__(theme, server, page, "resources", ListResources(server=server.name))

    def row_for(self, resource: Resource) -> ItemRow:
        detail = wording.one_line(resource.description or resource.uri, DETAIL_CHARACTERS)
        aside = "template" if resource.template else wording.one_line(resource.media_type or "", 24)
        return ItemRow(resource.uri, resource.name, detail, aside)

    def page_for(self, resource: Resource) -> TitledPage:
        return _ResourcePage(self.theme, self.server, resource)


class _ResourcePage(TitledPage):
    def __init__(self, theme: Theme, server: ServerModel, resource: Resource) -> None:
        super().__init__(theme, wording.one_line(resource.name, 120), resource.description, back=True)
        self._server, self._resource, self.subject = server, resource, (server.name, resource.uri)
        self._result = ResultView(theme, "Preview")
        self._template_form = FormView(theme, template_fields(resource.uri)) if resource.template else None
        address = WrappedText(resource.uri, "code", selectable=True)
        attach = button("Attach to message", self._mention_in_composer, "primary")
        if self._template_form:
            self.fill(address, self._template_form, self._result)
            self._template_form.submitted.connect(self._start_reading)
            self.add_footer_buttons(button("Preview", self._start_reading), attach)
        else:
            self.fill(address, self._result)
            self.add_footer_buttons(attach)
            self.first_field = attach
            self._start_reading()

    def _uri_if_form_is_valid(self) -> str | None:
        if not self._template_form:
            return self._resource.uri
        values = self._template_form.values()
        return None if values is None else expand_template(self._resource.uri, values)

    def _start_reading(self) -> None:
        if uri := self._uri_if_form_is_valid():
            self._result.clear()
            self.activity.cancel_and_run("Reading…", self._read_and_show_resource(uri))

    async def _read_and_show_resource(self, uri: str) -> None:
        request = ReadResource(server=self._server.name, uri=uri, most_bytes=MOST_BYTES)
        self._result.show_result(await self._server.link.call(request))

    def _mention_in_composer(self) -> None:
        if uri := self._uri_if_form_is_valid():
            self._server.text_for_composer.emit(str(Mention(self._server.name, uri)))

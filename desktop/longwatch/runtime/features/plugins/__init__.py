"""Loading plugins, each on a thread of its own, and offering their tools, actions, hooks and checks."""

from functools import partial

from longwatch.rpc.notices import SegmentsNotice
from longwatch.runtime.features.crews.service import CrewService
from longwatch.runtime.features.plugins.checks import PluginChecks
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.features.plugins.index import PluginIndex
from longwatch.runtime.features.plugins.invocation import PluginServices
from longwatch.runtime.features.plugins.methods import PluginMethods
from longwatch.runtime.features.plugins.plugin_slot import PluginSlot
from longwatch.runtime.features.plugins.status_segments import StatusSegments
from longwatch.runtime.features.plugins.tools import PluginTool
from longwatch.runtime.features.restarts.grant_requests import RestartRequests
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.lifecycle import Phase
from longwatch.sandbox.sandboxes import Sandboxes


def setup(kernel: Kernel, sandboxes: Sandboxes, restarts: RestartRequests, crews: CrewService) -> PluginHost:
    def offer_tools(index: PluginIndex) -> None:
        kernel.tools.set_plugin_tools({name: PluginTool(offered) for name, offered in index.tools.items()})
        if index.all_loaded_or_failed:
            kernel.config.set_tools(kernel.tools.catalog)

    store, keys, paths, publish = kernel.store, kernel.keys, kernel.paths, kernel.events.publish
    segments = StatusSegments(lambda now: publish(SegmentsNotice(segments=now)))
    services = PluginServices(
        store, kernel.inbox, keys, paths, kernel.children, sandboxes, restarts, crews, segments, publish
    )
    index_of = partial(PluginIndex, kernel.commands.built_in, kernel.tools.is_reserved)
    host = PluginHost(paths.plugins, partial(PluginSlot, services), index_of, publish)
    host.listeners.append(offer_tools)
    kernel.router.add(methods := PluginMethods(host, kernel.config, store))
    kernel.checks.append(PluginChecks(host, kernel.config).checks)
    kernel.reloaders["plugins"] = methods.reload_all_or_raise
    kernel.config.listeners.append(lambda config: host.configure(config.plugins))
    kernel.subscriptions.snapshot_parts.append(
        lambda _: {"plugins": host.index.states, "segments": segments.highest_priority_first}
    )
    kernel.lifecycle.loaders.append(host.wait_until_ready)
    kernel.lifecycle.add_hook(Phase.STARTING, host.start)
    kernel.lifecycle.add_hook(Phase.DISCONNECTING, host.close)
    return host

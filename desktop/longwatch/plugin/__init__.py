"""All that a plugin may rely on. Whatever is not exported here may change in any release."""

from longwatch.plugin.context import UI, Context, Secrets, Storage
from longwatch.plugin.plugin import API_VERSION, Plugin
from longwatch.plugin.values import (
    Allow,
    Ask,
    Attachment,
    Change,
    Deny,
    Finding,
    Finished,
    Message,
    Option,
    PluginError,
    Report,
    Restarted,
    Result,
    Run,
    ToolCall,
)

__all__ = [
    "API_VERSION",
    "UI",
    "Allow",
    "Ask",
    "Attachment",
    "Change",
    "Context",
    "Deny",
    "Finding",
    "Finished",
    "Message",
    "Option",
    "Plugin",
    "PluginError",
    "Report",
    "Restarted",
    "Result",
    "Run",
    "Secrets",
    "Storage",
    "ToolCall",
]

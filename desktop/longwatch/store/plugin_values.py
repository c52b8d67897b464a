"""What plugins store, as JSON by key."""

from longwatch.store.database import Database


class PluginValues:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, plugin: str, key: str) -> str | None:
        query = "SELECT value FROM plugin_values WHERE plugin = ? AND key = ?"
        value: str | None = self._database.value(query, plugin, key)
        return value

    def put(self, plugin: str, key: str, value: str | None) -> None:
        if value is None:
            self._database.write("DELETE FROM plugin_values WHERE plugin = ? AND key = ?", plugin, key)
        else:
            self._database.write("REPLACE INTO plugin_values VALUES (?, ?, ?)", plugin, key, value)

    def keys(self, plugin: str) -> list[str]:
        rows = self._database.rows("SELECT key FROM plugin_values WHERE plugin = ? ORDER BY key", plugin)
        return [key for (key,) in rows]

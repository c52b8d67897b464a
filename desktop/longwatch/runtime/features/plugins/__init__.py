"""The plugin host: loading plugins, and running their code away from the runtime's own loop."""

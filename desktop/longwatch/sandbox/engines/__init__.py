"""The engines that confine commands, each behind `protocol.SandboxEngine` and listed in `registry`."""

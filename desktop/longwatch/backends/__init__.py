"""What answers a message: model APIs, the local engine and outside agents."""

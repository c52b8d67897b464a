"""Who answers: model APIs, the local engine and outside agents."""

"""Skills, prompt templates, roles and workflows: the files that teach an agent."""

"""A model behind an OpenAI-compatible endpoint, with native tool calls."""

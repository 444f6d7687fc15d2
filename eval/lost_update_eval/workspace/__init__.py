"""A scratch folder with one real file, and the programs that work in it. Agents and tool servers share this."""

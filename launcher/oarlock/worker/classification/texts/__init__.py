"""Read texts that each have one label, from tables, JSON or folders."""

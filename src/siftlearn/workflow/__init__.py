"""The commands' jobs, as functions that return results."""

"""Published results, reproduced through the public API. Run them with `make experiments`."""

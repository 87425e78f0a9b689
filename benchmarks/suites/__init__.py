"""One module per family; the first line of its docstring heads its table."""

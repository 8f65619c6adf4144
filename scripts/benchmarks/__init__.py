"""One module a benchmark. Its docstring says what it measures, and its run(quick) prints the figures."""

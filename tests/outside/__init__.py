"""Other projects' test suites, run with and without cltrace. `make outside` runs them."""

"""One module per output. Private."""

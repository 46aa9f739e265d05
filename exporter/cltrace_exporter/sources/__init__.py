"""Where driver events come from, one module per source."""

"""The cltrace-exporter daemon. Private: its interface is its flags, routes and metrics."""

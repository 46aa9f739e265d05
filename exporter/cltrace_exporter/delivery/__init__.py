"""Takes incidents off the node: announced once, journaled, and sent to each destination."""

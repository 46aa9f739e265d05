"""`cltrace diff`: where two runs under `cltrace debug` part, from their summaries."""

"""What has gone wrong lately, as the gauges that the alerts read.

A rule cannot count a series' first sample, or know which incident an error belongs to. The
exporter can, so it keeps the windows itself, and the rules only compare.
"""

"""Grafana dashboards and Prometheus rules. See docs/dashboards.md."""

"""What /metrics serves: the catalogue, the series behind it, and how records count."""

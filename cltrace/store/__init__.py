"""The incident store and its migrations. Private."""

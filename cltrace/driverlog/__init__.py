"""Kernel-log forms and the messages of each GPU driver. Private."""

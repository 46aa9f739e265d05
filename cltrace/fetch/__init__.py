"""Drivers that cltrace downloads into a cache of its own, where no loader looks unless told to."""

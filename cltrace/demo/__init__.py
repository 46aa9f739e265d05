"""`cltrace demo`: a pipeline that really fails, and a tour of what cltrace makes of it."""

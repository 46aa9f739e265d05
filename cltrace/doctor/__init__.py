"""The checks of `cltrace doctor`, a module for each subject."""

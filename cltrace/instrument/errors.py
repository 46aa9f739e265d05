"""The one way in which a rewrite fails."""


class NotRewritable(Exception):
    """Its text says why, as the end of a sentence that begins with "not checked, since"."""


NO_PARSER = "Clang's parser is not installed: pip install 'cltrace[debug]'"

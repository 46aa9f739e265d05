"""What the programs of these tests share."""

from tests.docs.examples import CHECKOUT, snippets

# No result may depend on how busy the machine is.
PATIENT = """
import dataclasses, json
from cltrace.attach import uncaught, verdicts
verdicts.PATIENCE_SECONDS = uncaught._PATIENCE_SECONDS = 120

def raised_by(call, *args):
    try:
        call(*args)
    except Exception as error:
        return error

def tell(name, verdict):
    print(json.dumps({name: verdict and dataclasses.asdict(verdict)}), flush=True)
"""


def from_the_docs(words):
    (found,) = [x.text for x in snippets(CHECKOUT / "docs" / "answers.md") if words in x.text]
    return found

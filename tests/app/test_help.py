import inspect
import pydoc

import pytest

import regretlab as rl


@pytest.mark.parametrize("module", [rl, rl.losses, rl.adversaries], ids=lambda module: module.__name__)
def test_help_reaches_the_summary_without_a_type(module):
    for thing in filter(callable, (getattr(module, name) for name in module.__all__)):
        summary = inspect.getdoc(thing).splitlines()[0]
        opening, found, _ = pydoc.render_doc(thing, renderer=pydoc.plaintext).partition(summary)
        assert found and "typing" not in opening and "Union" not in opening and " | None" not in opening, thing


def test_a_signature_prints_briefly_and_keeps_its_types():
    signature = inspect.signature(rl.IOL)
    assert str(signature) == "(domain, *, eta=None, regularizer=None, penalty=None, start=None)"
    assert signature.parameters["domain"].annotation is rl.Set

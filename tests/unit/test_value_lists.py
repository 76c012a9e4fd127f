import pytest

from farm.model.errors import InputError
from farm.sweep.value_lists import value_list


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("[1, -2, 0.5, True, 'a']", [1, -2, 0.5, True, "a"]),
        ("1, 2", [1, 2]),
        ("range(3)", [0, 1, 2]),
        ("[1, 2] + list(range(32, 64+1, 32))", [1, 2, 32, 64]),
        ("[2**i for i in range(0, 4)]", [1, 2, 4, 8]),
        ("[a * b for a in (2, 3) for b in range(a) if b]", [2, 3, 6]),
        ("[0, *range(8, 0, -4)]", [0, 8, 4]),
        ("list(i for i in [4])", [4]),
    ],
)
def test_means_what_it_does_in_python(text, values):
    found = value_list(text, "Values")
    assert (found, list(map(type, found))) == (values, list(map(type, values)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("open('file').read()", "is not a list"),
        ("[len('a')]", "calls something other than"),
        ("[i.real for i in range(2)]", "syntax"),
        ("[n]", "unknown name 'n'"),
        ("[1, 2", "not a valid list"),
        ("range(1, 5, 0)", "no step of 0"),
        ("range(0.5)", "whole numbers"),
        ("range(10**18)", "more than 100,000"),
        ("[a for a in range(9999) for b in range(9999)]", "more than 100,000"),
        ("[9**9**9]", "too large"),
    ],
)
def test_refuses_all_else(text, message):
    with pytest.raises(InputError, match=f"^Values: .*{message}"):
        value_list(text, "Values")

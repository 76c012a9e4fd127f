import sys

import pytest

from farm.model.errors import InputError
from farm.search.contract import StrategyContract
from farm.search.registry import BUILT_IN, default_strategy, find_strategy

PLUGIN = """
from farm.search.exhaustive import Exhaustive

class Mine(Exhaustive):
    pass
"""


@pytest.mark.parametrize("name", BUILT_IN)
class TestBuiltIn(StrategyContract):
    @pytest.fixture(autouse=True)
    def _choose(self, name):
        self.strategy = find_strategy(name)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (tmp_path / "my_search.py").write_text(PLUGIN)
    (about := tmp_path / "my_search-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: my_search\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[tunefarm.strategies]\nmine = my_search:Mine\ngone = my_search:Gone\nodd = os:getcwd\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("my_search", None)


def test_a_package_can_offer_a_strategy(installed):
    assert find_strategy("mine").__name__ == "Mine"


@pytest.mark.parametrize(
    ("name", "message"),
    [("gone", "my_search:Gone cannot be loaded"), ("odd", "must be a subclass"), ("mien", "mean 'mine'")],
)
def test_a_faulty_strategy_is_named(installed, name, message):
    with pytest.raises(InputError, match=message):
        find_strategy(name)


def test_a_limit_makes_the_search_guided():
    assert [default_strategy(limited=each) for each in (True, False)] == ["guided", "exhaustive"]

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from farm.analysis.mapping import training
from farm.analysis.mapping.boosting import Booster, Examples
from farm.analysis.mapping.evaluation import BY_SUITE, evaluate
from farm.analysis.mapping.forest import Forest
from farm.model.errors import InputError
from farm.model.features import DERIVED, RAW
from tests.unit.labelled_tables import made_up_table


def with_times(table, gpu_ms):
    return table.assign(runtime_cpu=1.0, runtime_gpu=gpu_ms, oracle=np.where(np.less_equal(gpu_ms, 1), "GPU", "CPU"))


@pytest.mark.parametrize("model", ["grewe", "boosted"])
def test_a_saved_model_predicts_the_rule(tmp_path, model):
    (tmp_path / "m.json").write_text(training.train(model, made_up_table(120)).model_dump_json())
    unseen = made_up_table(seed=1)
    picks = Forest.load(tmp_path / "m.json").picks_gpu(unseen)
    assert np.mean(picks == (unseen["oracle"] == "GPU")) >= 0.9


def test_our_trees_score_as_scikit_learns_do():
    features, unseen = list(RAW), made_up_table(200, seed=1)
    booster = Booster.fit(Examples.of(made_up_table(noise=1), features), np.zeros(40), depth=4, count=10, seed=7)
    *_, theirs = booster.staged_scores(Examples.of(unseen, features).inputs, np.zeros(200))
    assert Forest(model="", features=features, bias=0, trees=booster.trees()).scores(unseen) == pytest.approx(theirs)


@pytest.mark.parametrize("spoil", [{"left": [0], "right": [0]}, {"feature": [9]}, {"score": []}])
def test_a_broken_model_is_refused(tmp_path, spoil):
    tree = {"feature": [0], "threshold": [0], "left": [-1], "right": [-1], "score": [1]} | spoil
    (tmp_path / "m.json").write_text(json.dumps({"model": "", "features": ["mem"], "bias": 0, "trees": [tree]}))
    with pytest.raises(InputError, match="is not a model"):
        Forest.load(tmp_path / "m.json")


def test_scores():
    table = made_up_table(4).assign(runtime_cpu=1.0, runtime_gpu=[0.25, 0.25, 0.25, 16], oracle=[*["GPU"] * 3, "CPU"])
    score = evaluate(table, ["static"])[0]
    assert (score.accuracy, score.speedup, score.oracle_share) == pytest.approx((0.75, 1, 0.5))


def test_a_benchmark_left_out_is_unseen():
    # The label alternates with the benchmark, which its features give away: only memory can tell it.
    table = made_up_table(120)
    number = table["benchmark"].str.extract(r"-p(\d+)-")[0].astype(int)
    table = table.assign(**dict.fromkeys(DERIVED, number), oracle=np.where(number % 2, "GPU", "CPU"))
    ten_fold, left_out = evaluate(table, ["grewe"])
    assert (ten_fold.accuracy, left_out.accuracy) == (1, 0)


def test_a_costly_row_outweighs_several_near_ties():
    table = with_times(made_up_table(1).loc[[0] * 4], [0.95, 0.95, 0.95, 8])
    assert not training.train("boosted", table).picks_gpu(table).any()


def test_new_kernels_get_the_static_choice_where_nothing_generalises():
    # One benchmark of five is slow on the GPU, so no other benchmark's rows can tell that.
    table = made_up_table(100)
    is_slow = table["benchmark"].str.contains("-p0-")
    table = with_times(table, np.where(is_slow, 4, 0.25))
    forest = training.train("boosted", table)
    assert (forest.picks_gpu(table) == ~is_slow).all()
    assert forest.picks_gpu(made_up_table(200, seed=1)).all()


def test_a_table_may_lack_the_counts_that_were_added():
    forest = training.train("boosted", made_up_table().assign(loops=np.arange(40)))
    unseen = made_up_table(seed=1)
    assert "loops" in forest.features
    assert forest.scores(unseen) == pytest.approx(forest.scores(unseen.assign(loops=19.5)))


def test_synthetic_rows_teach_and_are_never_tested():
    real = made_up_table(10, seed=2).assign(benchmark=[f"suite{row % 5}-p-k" for row in range(10)], synthetic=False)
    # Most synthetic rows are of the class that is rarer among the real ones, so they would move the static choice.
    generated = made_up_table(600, seed=3).assign(synthetic=True)
    generated = generated.drop(generated[generated["oracle"] == real["oracle"].mode()[0]].index[::2])
    models = ["static", "grewe", "boosted"]
    scores = evaluate(pd.concat([generated, real]), models, validations=[BY_SUITE])
    alone = evaluate(real, models, validations=[BY_SUITE])
    assert [replace(each, with_synthetic=None) for each in scores] == alone
    assert [(each.suite, each.rows) for each in scores[::3]] == [(None, 10), *((f"suite{n}", 2) for n in range(5))]
    static, *learned = scores[:3]
    assert static.with_synthetic.speedup == static.speedup
    assert all(each.with_synthetic.speedup > each.speedup for each in learned)


def test_synthetic_rows_alone_can_train_and_cannot_be_evaluated():
    table = made_up_table(60).assign(synthetic=True)
    assert training.train("grewe", table).trees
    with pytest.raises(InputError, match="tested on real rows alone; this has 0"):
        evaluate(table)


def launches(rows, seed):
    """Each launch has a work-item for every element, or for every row of a matrix. The GPU wins the first kind."""
    table = made_up_table(rows, seed)
    is_wide = np.random.default_rng(seed + 100).random(rows) < 0.3
    elements = table["transfer"] // 4
    return with_times(table, np.where(is_wide, 0.1, 5)).assign(work_items=np.where(is_wide, elements, elements**0.5))


def test_the_work_items_tell_launches_with_equal_counts_apart():
    forest, unseen = training.train("boosted", launches(100, seed=0)), launches(100, seed=1)
    assert np.mean(forest.picks_gpu(unseen) == (unseen["oracle"] == "GPU")) >= 0.95
    assert len(forest.picks_gpu(unseen.drop(columns="work_items"))) == 100


@pytest.mark.parametrize(("wide_gpu_ms", "share_on_gpu"), [(1.02, 1), (5, 0)])
def test_synthetic_trees_decide_for_new_kernels_unless_they_lose_on_the_real_rows(wide_gpu_ms, share_on_gpu):
    real = launches(40, seed=0)
    # One row is the GPU's, so that there are two classes. No other benchmark could tell which it is.
    real = with_times(real, [0.9, *np.where(real["oracle"] == "GPU", wide_gpu_ms, 5)[1:]]).assign(synthetic=False)
    forest = training.train("boosted", pd.concat([real, launches(200, seed=2).assign(synthetic=True)]))
    unseen = launches(100, seed=1)
    assert np.mean(forest.picks_gpu(unseen)[unseen["oracle"] == "GPU"]) == pytest.approx(share_on_gpu, abs=0.1)


def test_synthetic_rows_of_one_class_do_not_displace_a_small_real_gain():
    real, unseen = launches(60, seed=0), launches(100, seed=1)
    real = with_times(real, np.where(real["oracle"] == "GPU", 0.92, 5)).assign(synthetic=False)
    generated = with_times(launches(50, seed=2), np.full(50, 5)).assign(synthetic=True)
    picks = training.train("boosted", pd.concat([real, generated])).picks_gpu(unseen)
    assert np.mean(picks == (unseen["oracle"] == "GPU")) >= 0.95

from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_examples_are_right_at_sizes_that_fit_no_work_group(farm):
    files = [EXAMPLES / name / f"{name}.toml" for name in ("gemm", "stencil", "reduction")]
    sizes = ["m=37", "n=101", "k=19", "width=45", "height=23"]
    few = ["TILE=16", "DEPTH=8", "WORK=4", "WX=6", "WY=4", "WGS=32", "GROUPS=1,16"]
    summaries = farm.json("tune", *files, *(f"--set={each}" for each in sizes + few))

    assert [(each["done"], each["failed"]) for each in summaries] == [(1, 0), (1, 0), (2, 0)]
    assert all(best["verified"] for each in summaries for best in each["best"])

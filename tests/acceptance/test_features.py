from pathlib import Path

import pandas as pd
import pytest

from farm import read_features, read_runtimes
from farm.formats.table_writer import write_table
from farm.model.features import LABELLED
from tests.support.farm import Farm
from tests.unit.labelled_tables import made_up_table

EXAMPLES = Path(__file__).parents[2] / "examples"

MIXED = """
typedef float real;
typedef struct { real x; int key; } Item;
kernel void good(global const Item *items, global real *y, constant real *c, local int *keys,
                 float2 v, int n) {
    int i = get_global_id(0), me = get_local_id(0);
    keys[me] = items[i].key;
    if (i < n) y[i] = items[i].x * c[3] + v.y * keys[me];
}
kernel void ones(global float *y) { y[get_global_id(0)] = 1; }
kernel void idle(global float *y, int n) { if (n < 0) y[0] = 1; }
"""
SMITH = """// -g 8,2,1 -l 4,1,1
kernel void entry(global ulong *result, global int *sequence_input) {
    ulong value = sequence_input[get_global_id(0)];
    #ifdef MISCOMPILED
    value++;
    #endif
    result[get_global_id(1) * 8 + get_global_id(0)] = value;
}
"""


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """A store with a folder of kernels timed on two devices."""
    with Farm(tmp_path_factory.mktemp("labelled")) as farm:
        farm.env["POCL_DEVICES"] = "pthread basic"
        (farm.folder / "mine").mkdir()
        (farm.folder / "mine/mixed.cl").write_text(MIXED)
        sizes = ("--set", "size=256,512", "--set", "WGS=32")
        farm.notices = farm.run("label", "mine", "-o", "t.csv", "--cpu", "basic", *sizes).stderr
        yield farm


def test_one_command_labels_a_folder(labelled):
    table = read_features(labelled.folder / "t.csv")
    assert list(table)[:20] == list(LABELLED)
    assert table[["benchmark", "dataset", "transfer", "wgsize_cpu", "wgsize_gpu", "localmem"]].to_numpy().tolist() == [
        ["mine-mixed-good", str(size), (8 + 2 * 4) * size + 16, 32, 32, 2] for size in (256, 512)
    ]
    assert "left out mine-mixed-ones: input-insensitive" in labelled.notices
    assert "left out mine-mixed-idle: no output" in labelled.notices


def test_runtimes_are_those_of_the_labelled_table(labelled):
    labelled.run("export", "runtimes", "-o", "r.csv", "--device", "basic")
    raw = read_runtimes(labelled.folder / "r.csv")
    assert (labelled.folder / "r.csv").read_text().startswith("mine-mixed,256,good,32,4112,")
    assert list(raw["runtime"]) == list(read_features(labelled.folder / "t.csv")["runtime_cpu"])

    labelled.run("export", "features", "-o", "z.csv", "--cpu", "basic", "--zero-copy")
    jobs = sorted((job["problem"]["size"], job["transfer_ms"]) for job in labelled.json("best", "--device", "basic"))
    kernel_ms = read_features(labelled.folder / "z.csv")["runtime_cpu"]
    assert list(raw["runtime"] - kernel_ms) == pytest.approx([copies_ms for _, copies_ms in jobs])


def test_two_cpus_need_naming(labelled):
    assert "--cpu TEXT" in labelled.run("export", "features", "-o", "x.csv", status=2).stderr
    labelled.run("export", "features", "-o", "x.parquet", "--gpu", "basic", "--group-by", "prog", "--suite", "mine")
    assert set(pd.read_parquet(labelled.folder / "x.parquet")["Group"]) == {"mine-mixed-"}


def test_a_sweep_file_per_configuration_with_opcode_shares(farm):
    (farm.folder / "k.cl").write_text(
        "kernel void k(global float *y) { int i = get_global_id(0); y[i] = 2 * y[i]\n#if TWICE\n* 2\n#endif\n; }"
    )
    (farm.folder / "k.toml").write_text("""
        name = "k"
        source = "k.cl"
        global_size = [64]
        local_size = [16]
        parameters = { TWICE = [0, 1] }
        arguments = [{ name = "y", type = "float32", shape = [64], fill = "random", output = true }]
    """)
    farm.run("tune", "k.toml")
    farm.run("export", "features", "-o", "t.csv", "--per-configuration", "--spirv")
    table = pd.read_csv(farm.folder / "t.csv").sort_values("parameters")
    assert table[["parameters", "comp", "wgsize", "transfer"]].to_numpy().tolist() == [
        ["TWICE=0", 1, 16, 512],
        ["TWICE=1", 2, 16, 512],
    ]
    assert table["best"].sum() == 1 and table["OpFMul"].is_monotonic_increasing
    assert list(table.filter(regex="^Op").sum(axis=1)) == pytest.approx([1, 1])


def test_only_devices_that_ran_the_same_revision_are_compared(farm):
    (farm.folder / "smith.cl").write_text(SMITH)
    farm.run("tune", "kernels:smith.cl", env={"POCL_DEVICES": "pthread"})
    faulty = {"POCL_DEVICES": "basic", "POCL_EXTRA_BUILD_FLAGS": "-DMISCOMPILED"}
    assert "devices disagree on" in farm.run("tune", "kernels:smith.cl", env=faulty).stdout

    (farm.folder / "smith.cl").write_text(SMITH.replace("value++", "value--"))
    assert "devices disagree on" not in farm.run("tune", "kernels:smith.cl", env=faulty).stdout
    assert "different revisions" in farm.run("export", "features", "-o", "t.csv", "--cpu", "basic", status=1).stderr


def test_features_go_on_after_a_bad_file(farm):
    (farm.folder / "bad.cl").write_text("kernel void k() { oops; }")
    (farm.folder / "deep.cl").write_text("kernel void k(int n) { " + "n + " * 300_000 + "1; }")
    (farm.folder / "good.cl").write_bytes("\ufeffkernel void k(global T *a) {\r\n a[0] = a[1] * 2; }".encode())
    bad, gone, deep, good = farm.json("features", "bad.cl", "gone.cl", "deep.cl", "good.cl", "-DT=int")
    assert bad.keys() == {"file", "error"} and "undeclared identifier 'oops'" in bad["error"]
    assert "No such file" in gone["error"] and "nested very deeply" in deep["error"]
    assert (good["file"], good["kernel"], good["comp"], good["mem"]) == ("good.cl", "k", 1, 2)
    farm.run("features", "bad.cl", status=2)


def test_there_are_thirty_example_kernels(farm):
    rows = farm.json("features", EXAMPLES / "kernels")
    assert len(rows) >= 30 and not any("error" in row for row in rows)


@pytest.mark.parametrize("library", ["/no/such/libclang.so", __file__])
def test_a_missing_libclang_names_its_install_command(farm, library):
    done = farm.run("features", EXAMPLES / "kernels/grid.cl", env={"FARM_LIBCLANG": library}, status=1)
    assert "pip install libclang-ng" in done.stderr


def test_mapping(farm):
    write_table(made_up_table(), farm.folder / "t.csv")
    scores = farm.json("mapping", "evaluate", "t.csv", "--model", "static", "--model", "grewe", "--plot", "p.png")
    assert [score["speedup"] > 1.1 for score in scores] == [False, True, False, True]
    assert (farm.folder / "p.png").read_bytes().startswith(b"\x89PNG")

    farm.run("mapping", "train", "t.csv", "-o", "m.json")
    picks = farm.json("mapping", "predict", "m.json", "t.csv")
    assert [row["prediction"] for row in picks] == list(made_up_table()["oracle"])
    picks = farm.json("mapping", "predict", "m.json", EXAMPLES / "kernels/finance.cl", "--transfer", "4096")
    assert {row["kernel"]: row["prediction"] for row in picks} == {"call_price": "GPU", "path_payoff": "GPU"}


def test_predict_takes_the_work_items_of_a_launch(farm):
    table = made_up_table(60).assign(work_items=[64, 2**20] * 30, oracle=["CPU", "GPU"] * 30, runtime_cpu=1)
    write_table(table.assign(runtime_gpu=[4, 0.25] * 30), farm.folder / "t.csv")
    farm.run("mapping", "train", "t.csv", "-o", "m.json")
    command = ("mapping", "predict", "m.json", EXAMPLES / "kernels/count.cl", "--transfer", "500000")
    assert [farm.json(*command, "--work-items", n)[0]["prediction"] for n in ("64", "1000000")] == ["CPU", "GPU"]
    assert "give --work-items N" in farm.run(*command).stderr


def test_mapping_joins_real_and_synthetic_tables(farm):
    for number, name in enumerate(("one", "other", "generated")):
        table = made_up_table(20, seed=number)
        write_table(table.assign(benchmark=table["benchmark"].str.replace("made", name)), farm.folder / f"{name}.csv")
    tables = ("one.csv", "other.csv", "--synthetic", "generated.csv")
    scores = farm.json("mapping", "evaluate", *tables, "--model", "static")
    assert [(each["suite"], each["rows"]) for each in scores[2:]] == [(None, 40), ("one-1.0", 20), ("other-1.0", 20)]
    assert all(each["with_synthetic"]["accuracy"] == each["accuracy"] for each in scores)
    assert "60 rows, 20 of them synthetic" in farm.run("mapping", "train", *tables, "-o", "m.json").stderr

import json

import pytest

from tests.unit.spirv_modules import LOOP, module


@pytest.fixture(autouse=True)
def _files(tmp_path):
    (tmp_path / "corpus" / "deep").mkdir(parents=True)
    (tmp_path / "corpus" / "loop.spv").write_bytes(module(*LOOP).data)
    (tmp_path / "corpus" / "deep" / "BIG.SPV").write_bytes(module(*LOOP, order=">").data)
    (tmp_path / "corpus" / "cut.spv").write_bytes(module(*LOOP).data[:-8])
    (tmp_path / "corpus" / "notes.txt").write_text("not a module")
    (tmp_path / "corpus" / "._loop.spv").write_text("what macOS leaves in an archive")
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers" / "scale.h").write_text("#define SCALE (FACTOR * 2.5f)\n")
    (tmp_path / "scale.cl").write_bytes(
        b'\xef\xbb\xbf#include "scale.h"\r\n__kernel void scale(__global float *a) { a[0] *= SCALE; }\r\n'
    )


def test_stats_reads_files_folders_and_sources_and_names_what_it_skips(farm):
    paths = ["corpus", "corpus/loop.spv", "scale.cl"]
    done = farm.run("spirv", "stats", *paths, "-DFACTOR=2", "-I", "my headers", "--json")
    found = json.loads(done.stdout)
    assert (found["modules"], found["opcodes"]["OpSwitch"]) == (3, 2)
    assert found["constants"]["f32"]["values"] == {"5.0": 1}
    assert [each["file"] for each in found["skipped"]] == ["corpus/cut.spv"]
    assert "skipped corpus/cut.spv: " in done.stderr


def test_stats_takes_the_options_that_lie_beside_a_source(farm):
    (farm.folder / "compile_flags.txt").write_text('-DFACTOR=4\n-I "my headers"\n')
    assert farm.json("spirv", "stats", "scale.cl")["constants"]["f32"]["values"] == {"10.0": 1}


def test_stats_as_text_needs_no_compiler(farm):
    done = farm.run("spirv", "stats", "corpus", env={"FARM_CLANG": "/absent"})
    lines = [line.split() for line in done.stdout.splitlines()]
    assert ["Kernel", "100.00%", "2"] in lines
    assert ["OpPhi", "OpIAdd", "100.00%", "3.85%", "2"] in lines


def test_a_missing_compiler_is_named(farm):
    done = farm.run("spirv", "stats", "scale.cl", env={"FARM_CLANG": "/absent"}, status=1)
    assert "apt install clang" in done.stderr


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("absent.spv", "absent.spv: no such file"),
        ("my headers", "holds no .spv or .cl file"),
        ("corpus/notes.txt", "does not start with the magic number"),
        ("scale.cl", "'scale.h' file not found"),
    ],
)
def test_nothing_to_read_is_bad_input(farm, path, message):
    assert message in farm.run("spirv", "stats", path, status=2).stderr


def test_codegen_writes_both_files_and_reports_on_held_out_modules(farm):
    report = farm.json("spirv", "codegen", "corpus", "-o", "out/tables.hpp")
    assert (report["modules"], report["held_out_modules"]) == (1, 1)
    assert 0 < report["bits_per_instruction"] < report["raw_bits_per_instruction"] / 4
    assert json.loads((farm.folder / "out" / "tables.json").read_text()).keys() == report["tables"].keys()
    assert len(report["tables"]) == 6
    assert "kOpcodesAfterOpcode" in (farm.folder / "out" / "tables.hpp").read_text()


def test_codegen_of_one_module_measures_only_with_held_out(farm):
    alone = ["spirv", "codegen", "corpus/loop.spv"]
    assert "--held-out" in farm.run(*alone).stderr
    assert "bits per instruction" in farm.run(*alone, "--held-out", "corpus/deep").stdout

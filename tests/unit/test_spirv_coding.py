import math
import random
from fractions import Fraction

import pytest

from farm.analysis.spirv import grammar
from farm.analysis.spirv.codegen import to_json
from farm.analysis.spirv.coding import build_tables, cost, split
from farm.analysis.spirv.decoder import decode_all
from farm.analysis.spirv.huffman import huffman_codes
from farm.analysis.spirv.statistics import Statistics
from tests.unit.spirv_modules import LOOP, module


def statistics(*instructions):
    return Statistics(decode_all([module(*instructions, bound=5000)]))


def codec(tables, name, **context):
    return next(each for each in to_json(tables)[name] if each["context"] == context)


@pytest.mark.parametrize("seed", range(20))
def test_huffman_codes_are_complete_prefix_free_and_near_the_entropy(seed):
    rng = random.Random(seed)
    weights = [rng.randrange(1, 2 ** rng.randrange(1, 16) + 1) for _ in range(rng.randrange(2, 60))]
    codes = huffman_codes(weights)
    assert sum(Fraction(1, 2 ** len(code)) for code in codes) == 1
    assert all(sum(other.startswith(code) for other in codes) == 1 for code in codes)
    total = sum(weights)
    entropy = -sum(weight * math.log2(weight / total) for weight in weights)
    assert sum(w * len(code) for w, code in zip(weights, codes, strict=True)) < entropy + total


def test_huffman_codes_are_canonical():
    assert huffman_codes([1, 8, 2, 4]) == ["110", "0", "111", "10"]


def test_the_opcode_table_is_scaled_and_has_every_opcode():
    table = codec(build_tables(statistics(*[("OpNop",)] * 6)), "opcodes")
    weights = {entry["opcode"]: entry["weight"] for entry in table["entries"]}
    assert (weights["OpNop"], weights["OpCapability"], weights["OpLoad"]) == (750, 125, 1)
    assert len(weights) == len(grammar.load().instructions)
    assert table["none_of_the_above"]["weight"] == 10


def test_rare_entries_are_dropped_and_the_escape_weighs_five_percent():
    values = [4] * 1997 + [8] * 2 + [16]
    types = [("OpTypeInt", 1, 32, 0), ("OpTypeInt", 2, 32, 1)]
    constants = [("OpConstant", 1 + (n < 9), 3 + n, value) for n, value in enumerate(values)]
    tables = build_tables(statistics(*types, *constants))
    words = codec(tables, "non_id_words", opcode="OpConstant", slot=2)
    assert {entry["word"]: entry["weight"] for entry in words["entries"]} == {4: 1997, 8: 2}
    assert words["none_of_the_above"]["weight"] == 101
    [descriptor] = codec(tables, "id_descriptors", opcode="OpConstant", slot=0)["entries"]
    assert descriptor["weight"] == 1991


def test_structs_and_names_are_left_out():
    tables = to_json(build_tables(statistics(*LOOP[:7], ("OpTypeStruct", 20, 3, 3), *LOOP[7:])))
    for name in ("opcodes_and_operands", "opcodes_after_opcode"):
        shapes = {(entry["opcode"], entry["operands"]) for each in tables[name] for entry in each["entries"]}
        assert {("OpSwitch", 4), ("OpEntryPoint", 3)} <= shapes
        assert ("OpTypeStruct", 3) not in shapes
    strings = {entry["string"] for each in tables["literal_strings"] for entry in each["entries"]}
    assert strings == {"SPV_KHR_no_integer_wrap_decoration", "OpenCL.std", "loop", "linked"}


def test_an_unseen_symbol_costs_its_escape_and_its_spelling():
    tables = {table.design.name: table for table in build_tables(statistics(("OpSourceExtension", "seen")))}
    held_out = statistics(("OpSourceExtension", "seen"), ("OpSourceExtension", "new"), ("OpString", 1, "x"))
    found = cost(tables["literal_strings"], held_out)
    assert (found.bits, found.raw_bits, found.escaped) == ((1 + 1 + 32 + 16) / 5, (40 + 32 + 16) / 5, 2 / 3)


def test_copies_of_a_module_stay_on_one_side():
    modules = [module(("OpSourceExtension", str(number))) for number in range(10)]
    training, held_out = split(decode_all(modules + modules[::-1]))
    assert (training.modules, held_out.modules) == (16, 4)
    assert not training.strings[4].keys() & held_out.strings[4].keys()

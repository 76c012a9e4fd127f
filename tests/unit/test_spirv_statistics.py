import struct

import pytest

from farm.analysis.spirv.decoder import decode_all
from farm.analysis.spirv.descriptors import descriptors
from farm.analysis.spirv.statistics import Statistics
from tests.unit.spirv_modules import LOOP, corpus_of, module


def document(*modules):
    return Statistics(decode_all(modules)).document()


def last_descriptor(*instructions):
    return descriptors(corpus_of(module(*instructions)))[-1]


def test_declarations_count_once_a_module():
    found = document(module(("OpCapability", 6), ("OpCapability", 11)), module(("OpCapability", 70_000)))
    assert found["capabilities"] == {"Kernel": 2, "Int64": 1, "Unknown70000": 1}
    assert found["versions"] == {"1.3": 2}
    assert found["generators"] == {"Khronos LLVM/SPIR-V Translator; 14": 2}


@pytest.mark.parametrize(
    ("declaration", "code", "value", "label", "text"),
    [
        (("OpTypeFloat", 1, 32), "f", 0.1, "f32", "0.1"),
        (("OpTypeFloat", 1, 32), "f", float("nan"), "f32", "nan"),
        (("OpTypeFloat", 1, 64), "d", -2.5e300, "f64", "-2.5e+300"),
        (("OpTypeInt", 1, 16, 1), "i", -2, "s16", "-2"),
        (("OpTypeInt", 1, 16, 0), "I", 65534, "u16", "65534"),
        (("OpTypeInt", 1, 32, 1), "i", -7, "s32", "-7"),
        (("OpTypeInt", 1, 32, 0), "I", 2**32 - 1, "u32", "4294967295"),
        (("OpTypeInt", 1, 64, 1), "q", -(2**40), "s64", "-1099511627776"),
        (("OpTypeInt", 1, 64, 0), "Q", 2**64 - 1, "u64", "18446744073709551615"),
    ],
)
def test_constants_are_read_in_their_type(declaration, code, value, label, text):
    words = [word for (word,) in struct.iter_unpack("<I", struct.pack(f"<{code}", value))]
    constants = document(module(declaration, ("OpConstant", 1, 2, *words)))["constants"]
    assert {name: each["values"] for name, each in constants.items() if each["total"]} == {label: {text: 1}}


def test_constants_are_sorted_and_cut():
    values = [5] * 300 + [9] * 698 + [1] * 2 + [2]
    constants = [("OpConstant", 1, 2 + number, value) for number, value in enumerate(values)]
    found = document(module(("OpTypeInt", 1, 32, 0), *constants, bound=2000))["constants"]["u32"]
    assert found["total"] == 1001
    assert list(found["values"].items()) == [("9", 698), ("5", 300), ("1", 2)]


def test_transitions_stay_within_a_module():
    found = document(module(("OpNop",), ("OpNop",), ("OpNoLine",)), module(("OpNop",), ("OpNoLine",)))
    rows = {(row.pop("opcode"), row.pop("next")): row for row in found["transitions"]}
    assert rows["OpNop", "OpNoLine"] == {"probability": 2 / 3, "base_rate": 2 / 9, "count": 2}
    assert not any(opcode == "OpNoLine" for opcode, _ in rows)


def test_a_descriptor_depends_on_meaning_and_not_on_ids():
    one = last_descriptor(("OpTypeInt", 1, 32, 0), ("OpConstant", 1, 2, 1))
    assert one == last_descriptor(("OpTypeVoid", 1), ("OpTypeInt", 90, 32, 0), ("OpConstant", 90, 7, 1))
    assert one != last_descriptor(("OpTypeInt", 1, 32, 1), ("OpConstant", 1, 2, 1))
    assert one != last_descriptor(("OpTypeInt", 1, 32, 0), ("OpConstant", 1, 2, 2))


def test_a_descriptor_sees_operand_order_and_any_depth():
    def difference(first, second, root):
        chain = [("OpSNegate", 1, 4 + step, 3 + step) for step in range(50)]
        constants = [("OpConstant", 1, 2, 1), ("OpConstant", 1, 3, root)]
        return last_descriptor(("OpTypeInt", 1, 32, 0), *constants, *chain, ("OpISub", 1, 99, first, second))

    assert len({difference(2, 53, 5), difference(53, 2, 5), difference(2, 53, 6)}) == 3


def test_a_forward_reference_enters_a_descriptor():
    def pointer_to_later(width):
        corpus = corpus_of(module(("OpTypePointer", 1, 5, 2), ("OpTypeInt", 2, width, 0)))
        return descriptors(corpus)[-2]

    assert pointer_to_later(32) != pointer_to_later(64)


def test_common_descriptors_are_described():
    uses = {row["description"]: row["uses"] for row in document(module(*LOOP))["descriptors"]}
    assert uses["OpConstant(OpTypeInt(64, 0), 8589934593)"] == 4


def test_a_corpus_in_parts_gives_the_same_statistics():
    modules = [module(*LOOP), module(("OpTypeInt", 1, 32, 0), ("OpConstant", 1, 2, 1)), module(*LOOP)]
    assert Statistics(map(corpus_of, modules)).document() == document(*modules)

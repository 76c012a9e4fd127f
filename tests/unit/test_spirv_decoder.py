import random
import struct
from dataclasses import replace

import pytest

from farm.analysis.spirv.codegen import to_cpp
from farm.analysis.spirv.coding import build_tables
from farm.analysis.spirv.corpus import Module, Role
from farm.analysis.spirv.decoder import decode, decode_all
from farm.analysis.spirv.statistics import Statistics
from tests.unit.spirv_modules import LOOP, corpus_of, module

LETTERS = {Role.OPAQUE: "?", Role.RESULT: "r", Role.ID: "i", Role.LITERAL: "l", Role.STRING: "s"}


def roles(corpus, row):
    """A letter for each word after the opcode; a capital begins an operand."""
    words = range(corpus.starts[row] + 1, corpus.ends[row])
    letters = (LETTERS[corpus.roles[word]] for word in words)
    return "".join(each if corpus.continues[word] else each.upper() for word, each in zip(words, letters, strict=True))


@pytest.mark.parametrize(
    ("opcode", "expected"),
    [
        ("OpConstant", "IRLl"),
        ("OpSwitch", "IILlI"),
        ("OpStore", "IILL"),
        ("OpDecorate", "ILSsL"),
        ("OpExtInst", "IRILIIL"),
        ("OpSpecConstantOp", "IRLII"),
        ("OpPhi", "IRIIII"),
        ("OpEntryPoint", "LISs"),
    ],
)
def test_each_word_gets_its_role(opcode, expected):
    corpus = corpus_of(module(*LOOP))
    assert roles(corpus, corpus.find(opcode)[0]) == expected


def test_byte_order_changes_nothing():
    little, big = (Statistics(decode_all([module(*LOOP, order=order)])).document() for order in "<>")
    assert little == big
    assert big["extensions"] == {"SPV_KHR_no_integer_wrap_decoration": 1}


def test_a_forward_reference_finds_its_definition():
    corpus = corpus_of(module(*LOOP), module(*LOOP))
    phis = corpus.starts[corpus.find("OpPhi")]
    assert corpus.targets[phis + 5].tolist() == corpus.find("OpIAdd").tolist()


def test_an_unknown_opcode_is_counted_and_may_define_an_id():
    document = Statistics(decode_all([module((65000, 1, 32), ("OpConstant", 1, 2, 7, 7))])).document()
    assert document["skipped"] == []
    assert document["opcodes"]["OpUnknown65000"] == 1


def test_what_follows_an_unknown_enumerant_or_set_is_opaque():
    corpus = corpus_of(
        module(
            ("OpExtInstImport", 1, "Vendor.std"),
            ("OpTypeVoid", 2),
            ("OpDecorate", 2, 999_999, 5, 6),
            ("OpExtInst", 2, 3, 1, 9, 77),
        )
    )
    assert [roles(corpus, row) for row in corpus.find("OpDecorate", "OpExtInst")] == ["IL??", "IRIL?"]


@pytest.mark.parametrize(
    ("instructions", "reason"),
    [
        ([("OpTypeInt", 1, 32)], "OpTypeInt at byte 40 lacks its LiteralInteger"),
        ([("OpTypeVoid", 1, 2)], "more words than operands"),
        ([("OpTypeVoid", 1), ("OpTypeBool", 1)], "a second time"),
        ([("OpTypeVoid", 1000)], "outside the header's bound"),
        ([("OpTypePointer", 1, 5, 2)], "an id that nothing defines"),
        ([("OpExtension", 0x41414141)], "a string with no end"),
        ([("OpTypeInt", 1, 64, 0), ("OpConstant", 1, 2, 5)], "narrower than its type"),
        ([("OpTypeVoid", 1), ("OpExtInst", 1, 2, 1, 0)], "no imported instruction set"),
    ],
)
def test_a_corrupt_module_is_named_and_its_neighbours_are_kept(instructions, reason):
    corpus, [skipped] = decode([module(*LOOP), module(*instructions, name="bad.spv"), module(*LOOP)])
    assert skipped.name == "bad.spv"
    assert reason in skipped.reason
    assert len(corpus.modules) == 2


def test_every_cut_is_found():
    whole = module(*LOOP[2:3], *LOOP[1:2], *LOOP[3:]).data
    corpus, _ = decode([Module(name=str(size), data=whole[:size]) for size in range(len(whole))])
    # What precedes the entry point is a whole module, with nothing in it.
    assert [each.data for each in corpus.modules] == [module().data]


def mutated(data, rng):
    words = list(struct.unpack(f"<{len(data) // 4}I", data))
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(words))
        match rng.randrange(6):
            case 0:
                words[at] ^= 1 << rng.randrange(32)
            case 1:
                words[at] = rng.choice([0, 1, 52, 2**16, 2**32 - 1, rng.randrange(20), rng.getrandbits(32)])
            case 2:
                words[at] = words[at] & 0xFFFF0000 | rng.choice([rng.randrange(420), rng.randrange(4400, 6500)])
            case 3:
                words[at] = rng.choice(words)
            case 4:
                words.insert(at, rng.choice(words))
            case 5:
                del words[max(at, 1) : at + rng.choice([1, 3, 1000])]
    return struct.pack(f"<{len(words)}I", *words)


@pytest.mark.parametrize("together", [1, 200])
def test_fuzzed_modules_are_read_or_skipped_cleanly(together):
    rng = random.Random(together)
    seed = module(*LOOP)
    statistics = Statistics()
    skipped = []
    rounds = 400 if together == 1 else 50
    for _ in range(rounds):
        corpus, refused = decode([replace(seed, data=mutated(seed.data, rng)) for _ in range(together)])
        statistics.add(corpus)
        skipped += refused
    assert statistics.modules + len(skipped) == rounds * together
    assert min(statistics.modules, len(skipped)) > rounds * together // 20
    assert sum(statistics.document()["opcodes"].values()) == statistics.instructions
    assert "kIdDescriptors" in to_cpp(build_tables(statistics))


def test_a_module_has_one_fate_whatever_its_neighbours():
    rng = random.Random(7)
    modules = [Module(name=str(n), data=mutated(module(*LOOP).data, rng)) for n in range(300)]
    assert set(decode(modules)[1]) == {skipped for each in modules for skipped in decode([each])[1]}

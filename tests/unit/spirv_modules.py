"""Builds SPIR-V modules word by word, for what no assembler would write."""

import struct

from farm.analysis.spirv import grammar
from farm.analysis.spirv.corpus import Module
from farm.analysis.spirv.decoder import MAGIC, decode

PREAMBLE = [("OpCapability", 6), ("OpMemoryModel", 2, 2)]


def module(*instructions, order="<", bound=1000, name="test.spv"):
    """An instruction is an opcode, by name or number, and its operands: words and strings."""
    words = [MAGIC, 0x00010300, 6 << 16 | 14, bound, 0]
    for opcode, *operands in (*PREAMBLE, *instructions):
        body = [word for operand in operands for word in _words(operand)]
        words += [(len(body) + 1) << 16 | grammar.load().opcodes.get(opcode, opcode), *body]
    return Module(name=name, data=struct.pack(f"{order}{len(words)}I", *words))


def corpus_of(*modules):
    corpus, skipped = decode(modules)
    assert skipped == []
    return corpus


def _words(operand):
    if isinstance(operand, int):
        return [operand]
    data = operand.encode()
    return struct.unpack(f"<{len(data) // 4 + 1}I", data + bytes(4 - len(data) % 4))


# A 64-bit switch, an OpPhi that looks ahead, a mask with parameters, and a literal in an OpExtInst.
LOOP = [
    ("OpExtension", "SPV_KHR_no_integer_wrap_decoration"),
    ("OpExtInstImport", 1, "OpenCL.std"),
    ("OpEntryPoint", 6, 10, "loop"),
    ("OpName", 10, "a name"),
    ("OpDecorate", 10, 41, "linked", 0),
    ("OpTypeVoid", 2),
    ("OpTypeInt", 3, 64, 0),
    ("OpTypePointer", 4, 5, 3),
    ("OpTypeFunction", 5, 2, 4),
    ("OpConstant", 3, 6, 1, 2),
    ("OpSpecConstantOp", 3, 7, 128, 6, 6),
    ("OpFunction", 2, 10, 0, 5),
    ("OpFunctionParameter", 4, 11),
    ("OpLabel", 12),
    ("OpBranch", 13),
    ("OpLabel", 13),
    ("OpPhi", 3, 14, 6, 12, 15, 13),
    ("OpIAdd", 3, 15, 14, 7),
    ("OpStore", 11, 15, 2, 8),
    ("OpExtInst", 3, 16, 1, 171, 6, 11, 400),
    ("OpSwitch", 15, 13, 900, 901, 17),
    ("OpLabel", 17),
    ("OpReturn",),
    ("OpFunctionEnd",),
]

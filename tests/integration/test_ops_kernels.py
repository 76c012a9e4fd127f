"""The generated kernels on PoCL, against numpy."""

import re
from dataclasses import replace

import pytest

import farm
from farm.suites.ops.declarations import sweep_keys
from farm.suites.ops.operation import DTYPES, Kind, Variant
from farm.suites.ops.table import OPERATIONS
from farm.suites.registry import find_sweeps
from farm.suites.request import SuiteRequest

OWN_NAMES = re.compile(r"\b(T|R|U|TV|RV|Inputs|Results|BITS|apply|\w+_elements)\b")
COMMON_DTYPES = {"bool", "int32", "float32"}
C_TYPES = {"float32": "float", "float64": "double"} | {
    f"{sign}int{bits}": sign + name
    for sign in ("", "u")
    for bits, name in ((8, "char"), (16, "short"), (32, "int"), (64, "long"))
}


def together(name, variants, lengths=2003, width=1):
    """One sweep whose kernel calls those of many elementwise variants, as a build takes half a second."""
    members = {f"{each.operation.name}_{each.layout}_": sweep_keys(each) for each in variants}
    sources, calls, arguments = [], [], []
    for prefix, keys in members.items():
        sources.append(OWN_NAMES.sub(rf"{prefix}\1", keys["source"]).replace("__kernel ", ""))
        own = [{**each, "name": prefix + each["name"]} for each in keys["arguments"][1:]]
        calls.append(f"{prefix}{keys['kernel']}(n, {', '.join(each['name'] for each in own)});")
        arguments += own
    declared = ", ".join(
        ("__global {} *{}" if "shape" in each else "{} {}").format(C_TYPES[each["type"]], each["name"])
        for each in arguments
    )

    def reference(n, **given):
        return {
            f"{prefix}out": keys["verify"]["reference"](
                n=n,
                **{key.removeprefix(prefix): value for key, value in given.items() if key.startswith(prefix)},
            )["out"]
            for prefix, keys in members.items()
        }

    first = next(iter(members.values()))
    return farm.Sweep(
        name=name,
        source="".join(sources) + f"__kernel void {name}(long n, {declared}) {{ {' '.join(calls)} }}",
        problem={"n": lengths, "stride": 3},
        parameters={"WGS": 12, "VW": width, "IPT": width},
        global_size=first["global_size"],
        local_size=first["local_size"],
        arguments=[first["arguments"][0], *arguments],
        verify=first["verify"] | {"reference": reference},
    )


def ops(selector, **values):
    values = {name: each if isinstance(each, list) else [each] for name, each in values.items()}
    return find_sweeps([f"ops:{selector}"], SuiteRequest(values=values))


def assert_right(sweeps, jobs, tmp_path):
    results = farm.tune(sweeps, db=tmp_path / "farm.db")
    assert results.message[results.status != "ok"].tolist() == []
    assert results.verified.sum() == jobs


@pytest.mark.parametrize(
    "dtypes",
    [COMMON_DTYPES, pytest.param(set(DTYPES) - COMMON_DTYPES, marks=pytest.mark.exhaustive)],
    ids=["common", "other"],
)
def test_every_elementwise_operation_in_every_type(dtypes, tmp_path):
    packs = {}
    for operation in OPERATIONS.values():
        for dtype in sorted(dtypes & set(operation.dtypes)) if operation.kind is Kind.ELEMENTWISE else ():
            name = f"{dtype}_{'exact' if operation.exact or 'float' not in dtype else 'close'}"
            variant = Variant(operation=operation, dtype=dtype, layout=operation.layouts[0])
            packs.setdefault(name, []).append(variant)
    assert_right([together(*pack) for pack in packs.items()], len(dtypes) + 1, tmp_path)


def test_every_elementwise_layout(tmp_path):
    variants = [
        Variant(operation=OPERATIONS[name], dtype="int16", layout=layout)
        for name in ("floor_divide", "bitwise_count")
        for layout in OPERATIONS[name].layouts
    ]
    assert_right([together("layouts", variants, lengths=[1, 2003], width=2)], 2, tmp_path)


@pytest.mark.parametrize("name", ["add_reduce", "add_accumulate"])
def test_lines_of_any_length_along_either_axis(name, tmp_path):
    # A work-group of 6 has teams of odd sizes, and idle members.
    shapes = {"n": [1, 8, 1031], "m": [1, 5], "axis": [0, 1], "WGS": 6, "VW": 4, "IPT": 2}
    assert_right(ops(name, layout=["CCK", "SSK"], **shapes), 24, tmp_path)


def test_every_other_reduction_and_scan(tmp_path):
    dtypes = {
        "multiply_reduce,maximum_reduce,logical_and_reduce": "float64",
        "minimum_reduce,bitwise_and_reduce,multiply_accumulate": "int8",
        "bitwise_or_reduce,bitwise_xor_reduce": "uint64",
        "logical_or_reduce,logical_xor_reduce": "bool",
    }
    shape = {"n": 300, "m": 6, "axis": 1, "WGS": 8, "VW": 4, "IPT": 4}
    sweeps = [sweep for names, dtype in dtypes.items() for sweep in ops(names, dtype=dtype, **shape)]
    assert_right(sweeps, 10, tmp_path)


def test_random_is_numpys_philox(tmp_path):
    shape = {"n": 1003, "WGS": 8, "VW": 4, "IPT": 2}
    sweeps = ops("random", dtype=["float32", "uint64"], **shape)
    assert_right(sweeps + ops("random", dtype=["float64", "uint32"], layout="SKK", **shape), 4, tmp_path)


def test_the_inputs_expose_naive_opencl(tmp_path):
    naive = [
        ("floor_divide", "int32", "b == 0 || b == -1 ? -a * (b & 1) : a / b"),
        ("left_shift", "uint32", "a << b"),
        ("maximum", "float32", "fmax(a, b)"),
        ("sign", "float32", "sign(a)"),
        ("less", "float32", "-(a < b)"),
    ]
    sweeps = []
    for name, dtype, formula in naive:
        operation = replace(OPERATIONS[name], formulas={"fiu": formula})
        keys = sweep_keys(Variant(operation=operation, dtype=dtype, layout=operation.layouts[0]))
        sweeps.append(farm.Sweep(**keys).narrowed({"n": [400], "WGS": [8], "VW": [1], "IPT": [1]}))
    with pytest.raises(farm.FarmError):
        farm.tune(sweeps, db=tmp_path / "farm.db")
    assert farm.results(db=tmp_path / "farm.db").status.tolist() == ["wrong"] * len(naive)

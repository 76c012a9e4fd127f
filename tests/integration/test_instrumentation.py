"""The copy of a kernel that checks itself, run on PoCL as a GPU's worker runs it. Oclgrind is a second opinion."""

import itertools
from dataclasses import replace

import pytest

from farm.analysis.instrumentation import checked_source
from farm.analysis.instrumentation.edits import UncheckableError
from farm.analysis.syntax import parse
from farm.model.environment import Environment
from farm.model.job import Argument, Job, Launch, Workload
from farm.model.screening import CHECKED_SOURCE, Check
from farm.synthesis.tools import oclgrind_driver
from workers.screener import Driver, Screener

SIZE, GROUP = 128, 32
HELPERS = """
typedef struct { int first, rest[3]; } Four;
constant int TABLE[4] = {1, 2, 3, 4};
int nothing(void) { return 0; }
int at(global const int* p, int i) { return *(p + i); }
int own(int p[], int i) { return p[i + nothing()]; }
"""
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
# With X as 0 each body is right, and with X as 1 it fails the check.
CASES = {
    "global_read": (Check.IN_BOUNDS, "b[i] = as_int(as_float(a[i + X]));"),
    "global_write": (Check.IN_BOUNDS, "b += i; b[-X] = a[i];"),
    "local_array": (Check.IN_BOUNDS, "local int t[2][16]; t[l / 16][l % 16 + X] = a[i]; b[i] = t[l / 16][l % 16];"),
    "local_argument": (Check.IN_BOUNDS, "local int* p; p = &s[l]; *(p + X) = a[i]; b[i] = s[l + X];"),
    "private_array": (Check.IN_BOUNDS, "int t[2] = {a[i], 1}; b[i] = own(t, i % 2 + X);"),
    "constant_array": (Check.IN_BOUNDS, "b[i] = a[i] + TABLE[i % 4 + X];"),
    "helper": (Check.IN_BOUNDS, "b[i] = at(a + X, i);"),
    "member": (Check.IN_BOUNDS, "b[i] = ((global const Four*)a + i / 4)->rest[2 + X];"),
    "vector_load": (Check.IN_BOUNDS, "b[i] = vload4(i / 4, a + X).w;"),
    "vector_store": (Check.IN_BOUNDS, "if (i % 2) vstore2((int2)(a[i]), i / 2 + X, b);"),
    "atomic": (Check.IN_BOUNDS, "atomic_add(&b[i + X], a[i]);"),
    "misaligned": (Check.IN_BOUNDS, "b[i] = ((global const int4*)(a + X))[0].x;"),
    "branch": (Check.BARRIERS, f"if (l < 32 - X) {{ {BARRIER} }} b[i] = a[i];"),
    "early_return": (Check.BARRIERS, f"b[i] = a[i]; if (i >= n - X) return; {BARRIER} if (l) return; b[i]++;"),
    "loop": (Check.BARRIERS, f"b[i] = a[i]; for (int k = X * l; k < 2;) {{ k++; {BARRIER} }}"),
    "loop_exit": (Check.BARRIERS, f"b[i] = a[i]; for (int k = 0; ; k++) {{ if (k > X * l) break; {BARRIER} }}"),
}
QUICK = ("global_read", "local_array", "local_argument", "private_array", "vector_load", "early_return")


def kernel(body, name="k"):
    return f"""kernel void {name}(global const int* a, global int* b, local int* s, int n) {{
      int i = get_global_id(0), l = get_local_id(0);
      {body}
    }}\n"""


def job_of(name, is_faulty):
    """X is 0 or 1 by the kernel's argument `n`, so that both share a build."""
    fields = [{"offset": 0, "type": "int32", "count": 1}]
    memories = {"a": "global", "b": "global", "s": "local", "n": "private"}
    workload = Workload(
        name=name,
        source="",
        problem={"size": SIZE},
        order=tuple(memories),
        arguments=(
            Argument(name="a", type="int32", role="buffer", shape=(SIZE, 1)),
            Argument(name="b", type="int32", role="buffer", shape=(SIZE, 1), output=True),
            Argument(name="s", type="int32", role="local", shape=(GROUP, 1)),
            Argument(name="n", type="int32", role="scalar", value=SIZE + is_faulty),
        ),
        settings={"parameters": [{"name": n, "memory": m, "size": 4, "fields": fields} for n, m in memories.items()]},
    )
    return workload, Job(configuration="{}", launches=(Launch(kernel=name, global_size=(SIZE,), local_size=(GROUP,)),))


SOURCE = HELPERS + "".join(
    kernel(f"const int X = n - {SIZE}; n = {SIZE}; {body}", name) for name, (_, body) in CASES.items()
)


@pytest.fixture(scope="module")
def pocl():
    screener = Screener(Driver.pocl(), Environment.read())
    yield screener, checked_source(parse("cases.cl", SOURCE.encode()))
    screener.close()


@pytest.fixture(scope="module")
def oclgrind():
    screener = Screener(Driver.oclgrind(oclgrind_driver()), Environment.read())
    yield screener
    screener.close()


@pytest.mark.parametrize("name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.exhaustive) for n in CASES])
def test_a_fault_by_one_element_or_one_work_item_is_found(pocl, oclgrind, name):
    screener, checked = pocl
    for is_faulty in (False, True):
        workload, job = job_of(name, is_faulty)
        with_checks = replace(workload, settings=workload.settings | {CHECKED_SOURCE: checked})
        objections = screener.objection(with_checks, job, checked), oclgrind.objection(workload, job, SOURCE)
        assert [each and each.check for each in objections] == [CASES[name][0] if is_faulty else None] * 2, objections


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("#define AT(i) a[i]\n" + kernel("b[i] = AT(i);"), "#define"),
        (kernel("b[i] = *(global int*)(size_t)n;"), "cannot be traced"),
        (kernel("global int* both[] = {b, b}; both[l][i] = 1;"), "cannot be traced"),
        (kernel("b[i] = ((global const int4*)a + i)->x;"), "in a way that is not checked"),
        (kernel("int4 v = 1; b[i] = v[l];"), "subscripts a vector"),
        (kernel("async_work_group_copy(s, a, n, 0);"), "async_work_group_copy"),
        (kernel('printf("%d", i);'), "printf"),
        (kernel('__asm__("nop");'), "assembly"),
        (f"void wait() {{ {BARRIER} }}" + kernel("wait();"), "barrier in a helper"),
        (kernel(f"if (l) goto end; {BARRIER} end:;"), "goto"),
        ("int f(int x) { return x ? f(x - 1) : 0; }" + kernel("b[i] = f(n);"), "not defined earlier"),
    ],
)
def test_what_cannot_be_checked_is_refused(source, reason):
    with pytest.raises(UncheckableError, match=reason):
        checked_source(parse("k.cl", source.encode()))


DIVISIONS = {
    "folded": "b[i] = a[i] + a[(i + 1 - X) / (i + 1 - X)];",
    "modulo": "b[i] = a[i]; b[i] %= 1000 * (1 - X);",
    "lane": "b[i] = a[i] + ((uchar4)(8) / (uchar4)(1, 2, 1 - X, 4)).x;",
    "loaded": "s[l] = 1 - X; b[i] = a[i] + at(a, i / s[l]) / TABLE[l % 4 / (s[l] / 1)];",
}


def test_an_integer_divisor_of_zero_is_found_and_a_floating_one_is_allowed(pocl):
    floating = "b[i] = a[i] + isinf(a[i] / (float)(1 - X)) + isinf((float2)(1) / (1 - X)).x;"
    bodies = DIVISIONS | {"floating": floating}
    source = HELPERS + "".join(kernel(f"const int X = n - {SIZE}; {body}", name) for name, body in bodies.items())
    checked = checked_source(parse("cases.cl", source.encode()))
    for name, is_faulty in itertools.product(bodies, (False, True)):
        workload, job = job_of(name, is_faulty)
        found = pocl[0].objection(
            replace(workload, settings=workload.settings | {CHECKED_SOURCE: checked}), job, checked
        )
        expected = "it divides an integer by zero" if is_faulty and name in DIVISIONS else None
        assert (found and found.message) == expected, name

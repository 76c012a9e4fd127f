import pytest

from farm.analysis.features import kernel_features
from farm.analysis.signature import kernel_signatures
from farm.analysis.syntax import SourceError, parse
from farm.model.bare import Field

PARAMETERS = "__global int *a, __local int *l, __constant int *c, int n"


def counts(body, before="", after=""):
    source = f"{before}\n__kernel void k({PARAMETERS}) {{ int i = get_global_id(0), x = 0; {body} }}\n{after}"
    return kernel_features(parse("k.cl", source.encode()))["k"]


@pytest.mark.parametrize(
    ("column", "body", "expected"),
    [
        ("comp", "x = n * n / n % n + n - n;", 5),
        ("comp", "x = (n << 1) & (n >> 1) ^ n | n;", 5),
        ("comp", "x <<= 1; x >>= 1;", 2),
        ("comp", "x += 1; x *= 2; x |= 1; x++; --x; x = -x; x = ~x; x = !x && n || n;", 0),
        ("comp", "x = exp(1.0f); x = log(2.0f); x = sqrt(3.0f); x = sin(4.0f); x = exp2(5.0f);", 45),
        ("comp", "for (; x < 100; x++) n = n * 2;", 1),
        ("comp", "/* n + n */ // n * n\n", 0),
        ("rational", "x = n < 1; x = n > 1; x = n <= 1; x = n >= 1; x = n == 1; x = n != 1; x = n && 1;", 6),
        ("mem", "a[0] = l[0] + *a + c[0] + n;", 3),
        ("mem", "__local int t[4], u; t[0] = u; int p[2]; p[0] = 0;", 2),
        ("mem", "__global int *b = a; b[0] = b[1];", 1),
        ("localmem", "__local int t[4][4]; t[0][1] = l[i + n] + *l + a[0] + c[0];", 2),
        ("coalesced", "a[i] = a[3] + l[i] + c[i] + *a;", 2),
        ("coalesced", "__global int *b = a + n; b[i] = 0;", 1),
        ("coalesced", "a[get_global_id(0)] = a[i + n] + a[i * 2] + a[i << 1] + a[i & 1];", 0),
        ("coalesced", "a[i + 1] = a[0 - i] + a[i * 1] + a[i / 1] + a[i % 1] + a[2 * 3];", 6),
        ("coalesced", "a[(i + n)] = 0;", 1),
        ("coalesced", "(a)[i] = (a + 1)[i];", 0),
        ("atomic", "atomic_inc(a); atomic_add(l, 2); min(1, 2);", 2),
        ("barriers", "barrier(CLK_LOCAL_MEM_FENCE); mem_fence(CLK_LOCAL_MEM_FENCE);", 1),
        ("branches", "if (n) x = n ? 1 : 2; else switch (n) { case 1: case 2: default: ; }", 4),
        ("loops", "for (;;) while (n) do {} while (x);", 3),
    ],
)
def test_counting_rule(column, body, expected):
    assert counts(body)[column] == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a[get_global_id(0)] = a[i + n] + a[n - i] + *(a + i) + a[get_global_id(1) * n + i];", 5),
        ("a[get_group_id(0) * get_local_size(0) + get_local_id(0)] = a[mad24(n, n, i)];", 2),
        ("a[0] = a[n] + a[2 * i] + a[i * n] + a[i / 2] + a[i + i] + a[get_global_id(1)] + l[i] + c[i];", 0),
        ("a[a[i]] = 0;", 1),
        ("a[i + a[0]] = 0;", 1),
        ("a[i + atomic_inc(a)] = 0; atomic_inc(&a[i]);", 0),
        ("a[i] = 0; i *= 2; a[i] = 0;", 1),
        ("__global int *b = a + i; *b = b[n] + b[i];", 2),
        ("for (x = i; x < n; x += get_global_size(0)) a[x] = 0;", 1),
        ("for (x = i; x < n; x *= 2) a[x] = 0;", 0),
        ("for (x = 0; x < n; x++) a[i + x] = 0; a[i + x] = 0;", 2),
        ("for (x = 0; x < i; x++) {} a[i + x] = 0;", 0),
        ("for (x = 0; x < n; x++) if (a[0] == i) break; a[i + x] = 0;", 0),
        ("for (int k = 0; k < n; k++) { a[i + x] = 0; if (i & 1) continue; x++; }", 0),
        ("while (n--) { a[i] = 0; i += x; x = get_local_id(0); }", 0),
        ("for (x = i; ; ) { a[x] = 0; x *= 2; }", 0),
        ("if (n) i += 4; a[i] = 0;", 1),
        ("if (i & 1) i += 4; a[i] = 0;", 0),
        ("i & 1 && (x = 4); a[i + x] = 0;", 0),
        ("a[n ? i : i + 1] = a[i > 2 ? i : i + 1];", 1),
        ("switch (i) { case 0: x = 1; case 1: a[i + x] = 0; }", 0),
        ("int *p = &i; *p *= 2; a[i] = 0;", 0),
        ("again: a[i] = 0; i *= 2; goto again;", 0),
        ("bool b = i; a[b] = a[(char)i];", 0),
        ("int2 v = i; v.y = 0; a[i + v.x] = 0;", 0),
        ("__global int4 *v = (__global int4 *)a; v[i] = v[i].x; vstore4(vload4(2 * i, a), i, a);", 2),
        ("struct S { int p, q; }; ((__global struct S *)a)[i].p = 0;", 0),
    ],
)
def test_sound_coalescing(body, expected):
    assert counts(body)["coalesced_sound"] == expected


def test_strides_follow_calls():
    helpers = "int me() { return get_global_id(0); } void clear(__global int *p, int at) { p[at] = 0; }"
    assert counts("clear(a, me()); clear(a, 2 * me()); clear(a + i, 0);", helpers)["coalesced_sound"] == 2


def test_a_call_adds_the_counts_of_an_earlier_function_each_time():
    helpers = "int f(__global int *p) { return p[0] * 2; } int g(__global int *p) { return f(p) + f(p); }"
    found = counts("x = g(a);", helpers)
    assert (found["comp"], found["mem"], found["coalesced"]) == (3, 5, 2)


def test_a_later_function_adds_only_to_our_own_columns():
    found = counts("f(n);", "void f(int n);", "void f(int n) { while (n * 2) barrier(1); }")
    assert (found["comp"], found["loops"], found["barriers"]) == (0, 1, 1)


def test_macros_and_includes_are_resolved(tmp_path):
    (tmp_path / "square.h").write_text("#define SQUARE(x) x * x\n#define ONE 1\n")
    source = b"""#include "square.h"
        kernel void k(global int *a, int i) { a[i + ONE] = SQUARE(i) + SQUARE(EXTRA);
        #if 0
        i = i / 2;
        #endif
        }"""
    found = kernel_features(parse(str(tmp_path / "k.cl"), source, ["-DEXTRA=2"]))["k"]
    assert (found["comp"], found["coalesced"]) == (4, 1)


def test_an_expression_deeper_than_python_recurses():
    assert counts("x = " + "n + " * 3000 + "1;")["comp"] == 3000


def test_an_error_is_clangs():
    with pytest.raises(SourceError, match=r"k.cl:2:\d+: error: use of undeclared identifier 'y'"):
        counts("y = 1;")


def signature(source):
    return kernel_signatures(parse("k.cl", source.encode()))["k"]


def test_signature_sees_through_typedefs():
    found = signature("""
        typedef float real; typedef struct { char tag; real xy[2]; } Point;
        kernel void k(global const real *a, local uint3 *b, constant Point *c, short2 d) {}""")
    assert [(p.memory, p.size, p.read_only) for p in found.parameters] == [
        ("global", 4, True),
        ("local", 16, False),
        ("constant", 12, True),
        ("private", 4, False),
    ]
    assert found.parameters[1].fields == (Field(offset=0, type="uint32", count=3),)
    assert found.parameters[2].fields == (
        Field(offset=0, type="int8", count=1),
        Field(offset=4, type="float32", count=2),
    )


def test_signature_has_the_launch_that_the_kernel_needs():
    assert signature("int y() { return get_global_id(1); } kernel void k() { y(); }").dimensions == 2
    fixed = signature("#define W 8\nkernel __attribute__((reqd_work_group_size(W * 2, 1, 1))) void k() {}")
    assert (fixed.dimensions, fixed.work_group) == (1, (16,))


@pytest.mark.parametrize(
    ("body", "reach"),
    [
        ("for (int j = 0; j < 5; j++) c[2 * j + 1];", 12),
        ("c[n & 15] + c[3];", 16),
        ("c[n];", None),
        ("*c;", None),
    ],
)
def test_reach_of_a_constant_table(body, reach):
    assert signature(f"kernel void k(constant int *c, int n) {{ {body} }}").parameters[0].reach == reach


def test_an_image_cannot_be_made_up():
    assert "image2d_t" in signature("kernel void k(read_only image2d_t picture) {}").obstacle

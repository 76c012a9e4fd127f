"""The farm beside Kernel Tuner and CLBlast's tuner: cold caches, whole processes, one after the other.

python benchmarks/peers gemm celery stencil sizes clblast search --device type=GPU
"""

import argparse
import functools
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import alone
import contenders
import numpy as np
from cases import Case

from farm.model.values import canonical

SIZES = (256, 512, 768, 1024)


def gemm(options):
    _side_by_side(_gemm(options, "xgemm_1", options.size), options)


def celery(options):
    case = _gemm(options, "xgemm_1", options.size)
    theirs = _kernel_tuner(case) if options.peers else None
    runs = [contenders.celery(case) for _ in range(min(3, options.runs))]
    _show("the farm through Celery, workers started", runs, theirs)


def clblast(options):
    device = _gemm(options, "xgemm_1", options.size).physical.device
    print(f"clblast_tuner_xgemm, first stage: {contenders.clblast_tuner(options.size, device.raw.name):.1f} s")


def stencil(options):
    _side_by_side(Case.stencil(options.device, 2 * options.size, options.set), options)


def sizes(options):
    cases = [_gemm(options, "xgemm_1", size) for size in SIZES]
    print(f"clblast:xgemm_1 at {SIZES}")
    theirs = _each_size(cases, options.together) if options.peers else []
    sets = [f"m=n=k={','.join(map(str, SIZES))}", *options.set]
    ours = [contenders.farm(cases[0], sets=sets) for _ in range(min(3, options.runs))]
    total = contenders.Run(sum(run.seconds for run in theirs), [job for run in theirs for job in run.jobs], {})
    if theirs:
        print("  Kernel Tuner's four runs:", *(f"{run.seconds:.1f} s" for run in theirs))
    _show("the farm", ours, total if theirs else None)


def _each_size(cases, together):
    if not together:
        return list(map(_kernel_tuner, cases))
    lone = _kernel_tuner(cases[-1])
    with ThreadPoolExecutor(len(cases)) as pool:
        others = list(pool.map(_kernel_tuner, cases[:-1]))
    # Company must not count against it: no smaller size is charged more than the largest took alone.
    return [*(replace(run, seconds=min(run.seconds, lone.seconds)) for run in others), lone]


def search(options):
    case = _gemm(options, "xgemm_2", options.size)
    print(f"clblast:xgemm_2, {case.instance.space.size:,} configurations")
    runs = {f"the farm, guided, {options.seconds} s": contenders.farm(case, "--time", str(options.seconds))}
    if options.peers:
        limit = {"time_limit": 6 * options.seconds, "max_fevals": 10**6, "maxiter": 10**6}
        runs[f"Kernel Tuner, genetic algorithm, {6 * options.seconds} s"] = contenders.kernel_tuner(
            case, strategy="genetic_algorithm", strategy_options=limit
        )
    times = alone.time(case, [run.winner for run in runs.values()], rounds=40)
    for name, run in runs.items():
        time_ms = times[canonical(run.winner)]
        print(f"  {name}: {len(run.jobs):,} tried in {run.seconds:.1f} s; winner re-timed {time_ms:.5f} ms")


@functools.cache
def _gemm_case(device, family, size, sets):
    return Case.gemm(device, family, size, sets)


def _gemm(options, family, size):
    return _gemm_case(options.device, family, size, tuple(options.set))


_kernel_tuner = functools.cache(contenders.kernel_tuner)


def _side_by_side(case, options):
    print(f"{case.target} {case.instance.problem} on {case.physical.device.label}")
    theirs = _kernel_tuner(case, **({"verify": True} if options.verify else {})) if options.peers else None
    ours = [contenders.farm(case) for _ in range(options.runs)]
    if theirs:
        print(f"  Kernel Tuner: {len(theirs.jobs):,} configurations in {theirs.seconds:.1f} s")
    _show("the farm", ours, theirs)
    print(min(ours, key=lambda run: run.seconds).profile)
    _truth(case, ours, theirs)


def _show(name, runs, theirs):
    median = statistics.median(run.seconds for run in runs)
    verified = min(sum(job["verified"] for job in run.jobs) for run in runs)
    each = " ".join(f"{run.seconds:.2f}" for run in runs)
    gain = f", {theirs.seconds / median:.1f}x Kernel Tuner" if theirs else ""
    print(f"  {name}: {verified:,} of {len(runs[0].jobs):,} verified; median {median:.2f} s ({each}){gain}")


def _truth(case, ours, theirs):
    """Against an idle single process that builds each configuration alone."""
    idle = alone.time(case, [job["parameters"] for job in ours[0].jobs if job["time_ms"]], rounds=1)
    for run in ours:
        errors = [abs(job["time_ms"] / idle[canonical(job["parameters"])] - 1) for job in run.jobs if job["time_ms"]]
        print(f"  times against an idle run: median {np.median(errors):.2%}, 95th {np.percentile(errors, 95):.2%}")
    by_text = {canonical(job["parameters"]): job["parameters"] for job in ours[0].jobs}
    leaders = [by_text[text] for text in sorted(idle, key=idle.get)[:12]]
    times = alone.time(case, [*leaders, *(run.winner for run in [*ours, theirs] if run)], rounds=40)
    best = min(times.values())
    behind = " ".join(f"{times[canonical(run.winner)] / best - 1:.2%}" for run in ours)
    print(f"  winners re-timed, behind the best known ({best:.5f} ms): {behind}")
    if theirs:
        print(f"  Kernel Tuner's winner: {times[canonical(theirs.winner)] / best - 1:.2%}")


def main():
    cases = {each.__name__: each for each in (gemm, celery, stencil, sizes, clblast, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=cases)
    parser.add_argument("--device", default="type=GPU")
    parser.add_argument("--runs", type=int, default=5, help="of the farm")
    parser.add_argument("--size", type=int, default=1024, help="of the GEMM; the stencil's is twice this")
    parser.add_argument("--set", action="append", default=[], help="narrows a parameter, for all contenders")
    parser.add_argument("--seconds", type=int, default=30, help="of the farm's search; the peer gets six times this")
    parser.add_argument("--verify", action="store_true", help="Kernel Tuner checks outputs too")
    parser.add_argument("--together", action="store_true", help="Kernel Tuner's three smaller sizes run at once")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    options = parser.parse_args()
    for name in options.cases:
        cases[name](options)


if __name__ == "__main__":
    main()

"""The two parameters that steer a whole routine. Workers measure them by calling their own library."""

from farm.suites.clblast.declaration import Routine

GEMM_ROUTINE = Routine(
    kind="clblast_crossover",
    sizes=["to"],
    parameters={"XGEMM_MIN_INDIRECT_SIZE": range(64, 2049, 64)},
    constraints=["64 <= to <= 8192", "0 <= XGEMM_MIN_INDIRECT_SIZE <= 2**20"],
    clock="score",
    after=["Xgemm", "XgemmDirect", "Copy", "Pad", "Transpose", "Padtranspose"],
)

TRSV_ROUTINE = Routine(
    kind="clblast_routine",
    sizes=["n"],
    parameters={"TRSV_BLOCK_SIZE": [8, 16, 24, 32]},
    constraints=["1 <= n <= 8192", "TRSV_BLOCK_SIZE >= 1"],
    clock="host",
    after=["Xgemv", "XgemvFast", "XgemvFastRot"],
    precisions=["32", "64", "3232", "6464"],
)

FAMILIES = {"gemm_routine": GEMM_ROUTINE, "trsv_routine": TRSV_ROUTINE}

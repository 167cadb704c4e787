"""What the processor offers the compiled kernels."""

import numba
from llvmlite.binding import get_host_cpu_features

# NUMBA_CPU_FEATURES and NUMBA_ENABLE_AVX overrule the processor.
_FEATURES = numba.config.CPU_FEATURES or (get_host_cpu_features().flatten() if numba.config.ENABLE_AVX else "")

# 32 registers of 16 floats. Without it there are 16 of 8 at best, and a loop must keep fewer sums.
HAS_AVX512 = "+avx512f" in _FEATURES
HAS_AVX2 = "+avx2" in _FEATURES
HAS_AMX = "+amx-bf16" in _FEATURES  # Intel's matrix units, which torch uses

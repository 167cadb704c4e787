"""What the processor offers the compiled kernels."""

from numba.core import codegen, config

# 32 registers of 16 floats. Without it there are 16 of 8 at best, and a loop must keep fewer sums.
HAS_AVX512 = "+avx512f" in (getattr(config, "CPU_FEATURES", None) or codegen.get_host_cpu_features())

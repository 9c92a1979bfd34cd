#include "worker/scan/simd/avx512.h"

#include "worker/scan/csv/kernel_body.h"

#include "worker/scan/simd/avx2.h"

#include "worker/scan/csv/kernel_body.h"

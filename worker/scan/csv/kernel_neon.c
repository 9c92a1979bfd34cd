#include "worker/scan/simd/neon.h"

#include "worker/scan/csv/kernel_body.h"

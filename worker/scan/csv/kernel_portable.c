#include "worker/scan/simd/portable.h"

#include "worker/scan/csv/kernel_body.h"

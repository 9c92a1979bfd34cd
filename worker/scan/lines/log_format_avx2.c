#include "worker/scan/simd/avx2.h"

#include "worker/scan/lines/log_format_body.h"

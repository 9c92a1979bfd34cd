#include "worker/scan/simd/neon.h"

#include "worker/scan/lines/log_format_body.h"

#include "worker/scan/simd/portable.h"

#include "worker/scan/lines/log_format_body.h"

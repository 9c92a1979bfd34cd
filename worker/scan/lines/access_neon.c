#include "worker/scan/simd/neon.h"

#include "worker/scan/lines/access_body.h"

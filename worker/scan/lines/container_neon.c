#include "worker/scan/simd/neon.h"

#include "worker/scan/lines/container_body.h"

#include "worker/scan/simd/neon.h"

#include "worker/scan/lines/w3c_body.h"

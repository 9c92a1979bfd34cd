#include "worker/scan/simd/avx2.h"

#include "worker/scan/lines/container_body.h"

#include "worker/scan/simd/portable.h"

#include "worker/scan/lines/container_body.h"

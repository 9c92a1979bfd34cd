#include "worker/scan/simd/avx2.h"

#include "worker/scan/json/replay_body.h"

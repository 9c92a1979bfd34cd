#include "worker/scan/simd/neon.h"

#include "worker/scan/json/replay_body.h"

/* Both ends of a connection must have the same version. */
#pragma once

extern const char sumac_version[];

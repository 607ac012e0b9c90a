#pragma once

#include <node_api.h>

// Joins while JavaScript runs on, and returns a promise. Returns undefined, having done nothing,
// unless every array is on a SharedArrayBuffer.
napi_value concat_in_background(napi_env env, napi_callback_info info);

// A reference keeps an array from the collector, but nothing in Node-API stops an ArrayBuffer from
// being transferred and freed, or shrunk. Shared memory can be neither, so it alone is safe to
// touch while JavaScript runs. Node waits for this work before it tears a worker down.
#include "background.h"

#include <stdlib.h>

#include "arguments.h"
#include "pool.h"

typedef struct {
  Call call;
  napi_async_work work;
  napi_deferred deferred;
  size_t held_count;
  napi_ref held[];
} Background;

static bool is_shared(napi_env env, napi_value array) {
  napi_value buffer;
  bool detachable = true;
  if (napi_get_typedarray_info(env, array, NULL, NULL, NULL, &buffer, NULL) == napi_ok) {
    napi_is_arraybuffer(env, buffer, &detachable);
  }
  return !detachable;
}

// The whole is number 0, and the parts follow.
static napi_value array_at(const Call *call, size_t index) {
  return call->values[index == 0 ? ARG_WHOLE : ARG_PARTS + index - 1];
}

static void release(napi_env env, Background *background) {
  while (background->held_count > 0) {
    napi_delete_reference(env, background->held[--background->held_count]);
  }
  if (background->work) napi_delete_async_work(env, background->work);
  end_call(&background->call);
  free(background);
}

static void execute(napi_env env, void *data) {
  (void)env;
  const Call *call = &((Background *)data)->call;
  run_job(&call->job, call->slice, call->slices);
}

static void complete(napi_env env, napi_status status, void *data) {
  (void)status;  // Only a cancellation could fail the work, and nothing cancels it.
  napi_value undefined;
  napi_get_undefined(env, &undefined);
  napi_resolve_deferred(env, ((Background *)data)->deferred, undefined);
  release(env, data);
}

static bool start(napi_env env, Background *background, size_t arrays, napi_value *promise) {
  for (size_t i = 0; i < arrays; i++, background->held_count++) {
    const napi_value array = array_at(&background->call, i);
    if (napi_create_reference(env, array, 1, &background->held[i]) != napi_ok) return false;
  }
  napi_value name;
  return napi_create_string_utf8(env, "tensorcat", NAPI_AUTO_LENGTH, &name) == napi_ok &&
         napi_create_async_work(env, NULL, name, execute, complete, background,
                                &background->work) == napi_ok &&
         napi_create_promise(env, &background->deferred, promise) == napi_ok &&
         napi_queue_async_work(env, background->work) == napi_ok;
}

napi_value concat_in_background(napi_env env, napi_callback_info info) {
  Call call;
  bool ready = begin_call(env, info, true, &call);
  const size_t arrays = ready ? call.count - ARG_PARTS + 1 : 0;
  for (size_t i = 0; ready && i < arrays; i++) ready = is_shared(env, array_at(&call, i));
  Background *background = ready ? calloc(1, sizeof(Background) + arrays * sizeof(napi_ref)) : NULL;
  if (!background) {
    end_call(&call);
    return NULL;
  }
  background->call = call;
  napi_value promise;
  if (start(env, background, arrays, &promise)) return promise;
  release(env, background);
  return NULL;
}

/* Calls every profile function of the C API from C. */

#undef NDEBUG
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <sigwalk/c_api.h>

/* NOLINTBEGIN(bugprone-assert-side-effect) */
static bool has_text(sigwalk_profile* profile, int format, const char* part) {
  char* bytes = NULL;
  size_t size = 0;
  assert(sigwalk_profile_write_to_memory(profile, format, &bytes, &size) == 0);
  const bool is_found = size == strlen(bytes) && strstr(bytes, part) != NULL;
  free(bytes);
  return is_found;
}

int main(void) {
  const sigwalk_sample_type types[] = {{"objects", "count"}, {"space", "bytes"}};
  const sigwalk_label labels[] = {{"tenant", "north", 0, NULL}, {"size", NULL, 40, "bytes"}};
  const int64_t values[] = {1, 40};
  const sigwalk_options options = {.size = sizeof options, .exact = 1};
  void* pcs[64];
  const size_t depth = sigwalk_unwind(pcs, 64, &options).depth;

  sigwalk_profile* profile = sigwalk_profile_create(types, 2);
  assert(sigwalk_profile_add(profile, pcs, depth, false, values, labels, 2) == 0);
  const uint32_t stack[] = {sigwalk_profile_locate_by_name(profile, "script", NULL, 0),
                            sigwalk_profile_locate_in_file(profile, "/no/lib.so", NULL, 0x20),
                            sigwalk_profile_locate(profile, pcs[0])};
  assert(sigwalk_profile_add_locations(profile, stack, 3, values, NULL, 0) == 0);
  assert(strcmp(sigwalk_profile_function_at(profile, stack[2]), "main") == 0);
  assert(has_text(profile, SIGWALK_FORMAT_FOLDED, ";main 40\nmain;lib.so+0x20;script 40\n"));
  assert(sigwalk_profile_set_period(profile, types[1], 10) == 0);
  assert(has_text(profile, SIGWALK_FORMAT_FOLDED, "script 4\n"));
  assert(sigwalk_profile_set_default_type(profile, "objects") == 0);
  assert(has_text(profile, SIGWALK_FORMAT_FOLDED, "script 1\n"));
  assert(sigwalk_profile_set_title(profile, "the shop") == 0);
  assert(has_text(profile, SIGWALK_FORMAT_FLAME_GRAPH, "the shop"));

  assert(sigwalk_profile_set_time(profile, 0, -1) == EINVAL);
  assert(sigwalk_profile_add(profile, pcs, depth, false, NULL, NULL, 0) == EINVAL);
  assert(sigwalk_profile_add(NULL, pcs, depth, false, values, NULL, 0) == EINVAL);
  assert(sigwalk_profile_write(profile, "/dev/null", SIGWALK_FORMAT_PPROF) == 0);
  assert(sigwalk_profile_write(profile, "/dev/null", SIGWALK_FORMAT_BY_PATH) == EINVAL);
  assert(sigwalk_profile_write(profile, "/dev/null", 99) == EINVAL);
  assert(sigwalk_profile_write(profile, "/no/folder.svg", SIGWALK_FORMAT_BY_PATH) == ENOENT);
  sigwalk_profile_destroy(profile);

  profile = sigwalk_profile_create(NULL, 0);
  const sigwalk_sample sample = {
      .weight_ns = 5, .pcs = pcs, .depth = 1, .stop = SIGWALK_STOP_BUFFER_FULL};
  assert(sigwalk_profile_add_sample(profile, &sample, labels, 1) == 0);
  assert(has_text(profile, SIGWALK_FORMAT_FOLDED, "[cut];main 5\n"));
  sigwalk_profile_destroy(profile);
  return 0;
}
/* NOLINTEND(bugprone-assert-side-effect) */

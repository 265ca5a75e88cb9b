/* sigwalk for C99. Link with `pkg-config --libs sigwalk`.
 *
 *   void on_sample(int signal, siginfo_t* info, void* context) {
 *     void* pcs[64];
 *     sigwalk_trace trace = sigwalk_unwind_context(context, pcs, 64, NULL);
 *     record(pcs, trace.depth);
 *   }
 *
 * Each function does what its C++ namesake does, with the same promises.
 *
 * A struct that begins with `size` may grow. Zero it and set `size`, as in
 * `sigwalk_options options = {.size = sizeof options};`. A field that is 0, and a
 * null pointer to options, mean the default.
 *
 * A function that returns int returns 0 or an errno value, EINVAL for a null handle.
 * A `context` is a ucontext_t, and an `info` is a siginfo_t. */

#ifndef SIGWALK_C_API_H_
#define SIGWALK_C_API_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "sigwalk/version.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Handles. A create function returns null if memory has run out, and a destroy
 * function accepts null. None of these is for signal handlers. */

typedef struct sigwalk_tables sigwalk_tables;
typedef struct sigwalk_registration sigwalk_registration;
typedef struct sigwalk_code_registration sigwalk_code_registration;
typedef struct sigwalk_alternate_stack sigwalk_alternate_stack;
typedef struct sigwalk_sampler sigwalk_sampler;
typedef struct sigwalk_handshake sigwalk_handshake;
typedef struct sigwalk_stack_table sigwalk_stack_table;
typedef struct sigwalk_profile sigwalk_profile;

/* Unwinding. All of it is async-signal-safe. */

typedef enum sigwalk_stop {
  SIGWALK_STOP_ROOT,
  SIGWALK_STOP_END_OF_CHAIN,
  SIGWALK_STOP_UNREADABLE,
  SIGWALK_STOP_UNKNOWN_STACK,
  SIGWALK_STOP_BUFFER_FULL,
  SIGWALK_STOP_VISITOR
} sigwalk_stop;

enum { SIGWALK_FOREIGN_COPY, SIGWALK_FOREIGN_CACHE, SIGWALK_FOREIGN_STOP };

/* Zero it before its first use, as static and thread-local ones are. */
typedef struct sigwalk_trace_cache {
  uint64_t reserved[800];
} sigwalk_trace_cache;

typedef struct sigwalk_options {
  size_t size;
  const sigwalk_tables* tables; /* If null, and `exact` is 0, frame pointers alone. */
  size_t skip;
  int foreign;                /* An unknown value is SIGWALK_FOREIGN_COPY. */
  int reserved;               /* Padding would pass for a later field. */
  size_t parked;              /* 1 or 0, and as wide as the struct's alignment. */
  size_t exact;               /* 1 for unwind rules, read on demand. */
  sigwalk_trace_cache* cache; /* May be null. It speeds the unwind functions up, with `exact`. */
} sigwalk_options;

typedef struct sigwalk_trace {
  size_t depth;
  sigwalk_stop stop;
} sigwalk_trace;

typedef struct sigwalk_registers {
  uintptr_t pc, sp, fp, lr;
  bool pc_is_return_address;
} sigwalk_registers;

typedef struct sigwalk_frame {
  void* pc;
  uintptr_t frame_address;
  bool pc_is_return_address;
} sigwalk_frame;

/* Such as "end_of_chain". */
const char* sigwalk_stop_to_string(sigwalk_stop stop);

/* The address to look up for a name or a line. Null for a null frame. */
void* sigwalk_frame_instruction(const sigwalk_frame* frame);

/* Returns false to end the walk. */
typedef bool (*sigwalk_visitor)(void* data, const sigwalk_frame* frame);

/* A null context or registers gives an empty trace, as does a null visitor. */
sigwalk_trace sigwalk_unwind(void** pcs, size_t capacity, const sigwalk_options* options);
sigwalk_trace sigwalk_unwind_context(const void* context, void** pcs, size_t capacity,
                                     const sigwalk_options* options);
sigwalk_trace sigwalk_unwind_registers(const sigwalk_registers* registers, void** pcs,
                                       size_t capacity, const sigwalk_options* options);
sigwalk_trace sigwalk_walk(sigwalk_visitor visitor, void* data, const sigwalk_options* options);
sigwalk_trace sigwalk_walk_context(const void* context, sigwalk_visitor visitor, void* data,
                                   const sigwalk_options* options);
sigwalk_trace sigwalk_walk_registers(const sigwalk_registers* registers, sigwalk_visitor visitor,
                                     void* data, const sigwalk_options* options);

/* From `context`, or from the caller if that is null. The trace is exact, whatever `options` says,
 * and `tables` may be null. A `max_frames` of 0 is 256. False if a write failed. */
bool sigwalk_write_trace(int descriptor, const sigwalk_tables* tables, const void* context,
                         size_t max_frames, const sigwalk_options* options);

/* An id for each stack. All but create and destroy is async-signal-safe. A null table is full. */

enum { SIGWALK_STACK_TABLE_FULL };

/* A `mean_depth` of 0 is 64. Null also if the sizes are out of range. */
sigwalk_stack_table* sigwalk_stack_table_create(size_t max_stacks, size_t mean_depth);
void sigwalk_stack_table_destroy(sigwalk_stack_table* table);
uint32_t sigwalk_stack_table_intern(sigwalk_stack_table* table, void* const* pcs, size_t depth);
/* Null if no stack has the id. To list the table, try each id below the limit. */
void* const* sigwalk_stack_table_stack(const sigwalk_stack_table* table, uint32_t id,
                                       size_t* depth);
uint32_t sigwalk_stack_table_id_limit(const sigwalk_stack_table* table);
size_t sigwalk_stack_table_size(const sigwalk_stack_table* table);
uint64_t sigwalk_stack_table_refused(const sigwalk_stack_table* table);

/* Memory. All of it is async-signal-safe, but for registering and unregistering. */

enum { SIGWALK_PROBE_PROCESS_VM_READV, SIGWALK_PROBE_RT_SIGPROCMASK };

size_t sigwalk_safe_read(const void* from, void* to, size_t size);
bool sigwalk_is_readable(const void* address, size_t size);
bool sigwalk_thread_stack(uintptr_t* low, uintptr_t* high); /* Either may be null. */
void sigwalk_forget(const void* address, size_t size);
int sigwalk_current_probe(void); /* Returns a SIGWALK_PROBE_ value. */
int sigwalk_set_probe(int probe);

/* Null if nothing was registered. */
sigwalk_registration* sigwalk_register_stack(void* low, size_t size);
void sigwalk_unregister_stack(sigwalk_registration* registration);

/* A JIT's .eh_frame, which must stay until it is unregistered. Not for signal handlers. EINVAL if
 * it is malformed, and EFAULT if it cannot be read. */
int sigwalk_register_code(const void* eh_frame, size_t size,
                          sigwalk_code_registration** registration);
void sigwalk_unregister_code(sigwalk_code_registration* registration);

/* Names. Both are async-signal-safe. */

typedef struct sigwalk_module_info {
  uintptr_t load_bias;
  char build_id[136];
} sigwalk_module_info;

size_t sigwalk_symbolize(const void* pc, char* name, size_t size);
/* False if no module has the address. `info` may be null. */
bool sigwalk_module_at(const void* address, sigwalk_module_info* info, char* path, size_t size);

/* Crash reports. Only sigwalk_write_all_traces is for signal handlers. */

typedef struct sigwalk_crash_options {
  size_t size;
  int descriptor;          /* 0 is the default, standard error. */
  int crashed_thread_only; /* 1 or 0. */
  int signals[16];
} sigwalk_crash_options;

int sigwalk_install_crash_handler(const sigwalk_crash_options* options);
bool sigwalk_write_all_traces(int descriptor);

sigwalk_alternate_stack* sigwalk_alternate_stack_create(void);
void sigwalk_alternate_stack_destroy(sigwalk_alternate_stack* stack);

/* Unwind tables. Not for signal handlers. */

typedef struct sigwalk_module_report {
  const char* path;
  size_t functions, unsupported, damaged, table_bytes;
} sigwalk_module_report;

sigwalk_tables* sigwalk_tables_create(void);
void sigwalk_tables_destroy(sigwalk_tables* tables);

/* Calls `on_added`, unless it is null, for each module that is new. */
int sigwalk_tables_refresh(sigwalk_tables* tables,
                           void (*on_added)(void* data, const sigwalk_module_report* module),
                           void* data);

/* Beside a collector. All but sigwalk_block_during_handlers is async-signal-safe. */

typedef struct sigwalk_runtime {
  size_t size;
  size_t (*add_frames)(void* data, pid_t tid, uintptr_t* frames, size_t capacity);
  bool (*is_busy)(void* data);
  void* data;
} sigwalk_runtime;

enum { SIGWALK_STACK_AUTOMATIC, SIGWALK_STACK_ALTERNATE, SIGWALK_STACK_INTERRUPTED };

/* Room for a scope, on the caller's stack. */
typedef struct sigwalk_deferral {
  void* reserved[2];
} sigwalk_deferral;

bool sigwalk_collector_is_busy(const sigwalk_runtime* runtime, const void* context);
void sigwalk_defer_begin(sigwalk_deferral* scope);
void sigwalk_defer_end(sigwalk_deferral* scope);
bool sigwalk_defer_signal(const void* info, void* context);
int sigwalk_block_during_handlers(int signal, const int* handled, size_t count);

/* Sampling. Not for signal handlers. */

enum {
  SIGWALK_SOURCE_PERF,
  SIGWALK_SOURCE_CPU_TIMER,
  SIGWALK_SOURCE_WALL_CLOCK,
  SIGWALK_SOURCE_HANDSHAKE
};

typedef struct sigwalk_sample {
  pid_t tid;
  int64_t weight_ns;
  void* const* pcs;
  size_t depth;
  sigwalk_stop stop;
  const uintptr_t* runtime_frames;
  size_t runtime_depth;
  bool in_collector;
  int64_t time_ns; /* By CLOCK_MONOTONIC. */
} sigwalk_sample;

typedef void (*sigwalk_sample_consumer)(void* data, const sigwalk_sample* sample);

typedef struct sigwalk_sampler_options {
  size_t size;
  int64_t period_ns;
  int source;
  int signal;
  bool opted_in_threads_only;
  bool frame_pointers_only;
  int foreign;
  size_t max_depth;
  size_t buffer_bytes;
  uint64_t event_period; /* If it is not 0, the next two replace the task clock. */
  uint64_t event_config;
  uint32_t event_type;
  const sigwalk_runtime* runtime;
  sigwalk_sample_consumer on_sample;
  void* on_sample_data;
  int handler_stack;      /* A SIGWALK_STACK_ value. */
  int perf_under_seccomp; /* 1 or 0. */
} sigwalk_sampler_options;

typedef struct sigwalk_sampler_stats {
  size_t size;
  uint64_t samples, dropped;
  int64_t dropped_weight_ns;
  uint64_t threads, threads_on_timer, threads_missed;
  int source;
  int reserved;
  uint64_t short_of_stack;
  uint64_t signal_lost; /* 1 or 0. */
} sigwalk_sampler_stats;

sigwalk_sampler* sigwalk_sampler_create(void);
void sigwalk_sampler_destroy(sigwalk_sampler* sampler);
int sigwalk_sampler_start(sigwalk_sampler* sampler, const sigwalk_sampler_options* options);
int sigwalk_sampler_start_unwatched(sigwalk_sampler* sampler,
                                    const sigwalk_sampler_options* options);
int sigwalk_sampler_watch(sigwalk_sampler* sampler);
void sigwalk_sampler_stop(sigwalk_sampler* sampler);
/* Returns how many samples; with a null `consume`, it leaves them. */
size_t sigwalk_sampler_drain(sigwalk_sampler* sampler, sigwalk_sample_consumer consume, void* data);
int sigwalk_sampler_add_this_thread(sigwalk_sampler* sampler);
void sigwalk_sampler_remove_this_thread(sigwalk_sampler* sampler);
int sigwalk_sampler_sample_threads(sigwalk_sampler* sampler);
int sigwalk_sampler_get_stats(const sigwalk_sampler* sampler, sigwalk_sampler_stats* stats);

/* The handshake. Only sigwalk_handshake_answer is for signal handlers. */

typedef enum sigwalk_pause {
  SIGWALK_PAUSE_HELD,
  SIGWALK_PAUSE_LEFT,
  SIGWALK_PAUSE_DECLINED,
  SIGWALK_PAUSE_NO_ANSWER,
  SIGWALK_PAUSE_NO_THREAD
} sigwalk_pause;

typedef struct sigwalk_handshake_options {
  size_t size;
  int signal;
  bool own_handler; /* Yours calls sigwalk_handshake_answer. */
  int64_t answer_timeout_ns;
  int64_t pause_timeout_ns;
  const sigwalk_runtime* runtime;
  int handler_stack; /* A SIGWALK_STACK_ value. */
  int reserved;
} sigwalk_handshake_options;

typedef struct sigwalk_thread_trace {
  pid_t tid;
  sigwalk_pause pause;
  void* const* pcs;
  size_t depth;
  sigwalk_stop stop;
} sigwalk_thread_trace;

sigwalk_handshake* sigwalk_handshake_create(void);
void sigwalk_handshake_destroy(sigwalk_handshake* handshake);
int sigwalk_handshake_start(sigwalk_handshake* handshake, const sigwalk_handshake_options* options);
void sigwalk_handshake_stop(sigwalk_handshake* handshake);
sigwalk_pause sigwalk_handshake_pause(sigwalk_handshake* handshake, pid_t tid,
                                      void (*read)(void* data, const void* context), void* data);
int sigwalk_handshake_trace_all_threads(
    sigwalk_handshake* handshake, const sigwalk_tables* tables, size_t max_depth,
    void (*visit)(void* data, const sigwalk_thread_trace* trace), void* data);
bool sigwalk_handshake_answer(sigwalk_handshake* handshake, const void* context);

/* Profiles. Link with `pkg-config --libs sigwalk-profile`. Not for signal handlers. A null string
 * is the empty one. */

typedef struct sigwalk_sample_type {
  const char* name;
  const char* unit;
} sigwalk_sample_type;

typedef struct sigwalk_label {
  const char* key;
  const char* text; /* If it is null, the label is the number. */
  int64_t number;
  const char* unit;
} sigwalk_label;

enum {
  SIGWALK_FORMAT_BY_PATH,
  SIGWALK_FORMAT_PPROF,
  SIGWALK_FORMAT_FOLDED,
  SIGWALK_FORMAT_FLAME_GRAPH
};

/* With no types, it is for a sampler. */
sigwalk_profile* sigwalk_profile_create(const sigwalk_sample_type* types, size_t count);
void sigwalk_profile_destroy(sigwalk_profile* profile);

/* `values` has one for each type. */
int sigwalk_profile_add(sigwalk_profile* profile, void* const* pcs, size_t depth,
                        bool was_interrupted, const int64_t* values, const sigwalk_label* labels,
                        size_t label_count);
int sigwalk_profile_add_sample(sigwalk_profile* profile, const sigwalk_sample* sample,
                               const sigwalk_label* labels, size_t label_count);
int sigwalk_profile_add_locations(sigwalk_profile* profile, const uint32_t* locations, size_t depth,
                                  const int64_t* values, const sigwalk_label* labels,
                                  size_t label_count);

uint32_t sigwalk_profile_locate(sigwalk_profile* profile, const void* instruction);
uint32_t sigwalk_profile_locate_in_file(sigwalk_profile* profile, const char* path,
                                        const char* build_id, uint64_t address);
int sigwalk_profile_add_file(sigwalk_profile* profile, const char* path, const char* build_id,
                             const char* other_path);
uint32_t sigwalk_profile_locate_by_name(sigwalk_profile* profile, const char* function,
                                        const char* file, int line);
const char* sigwalk_profile_function_at(sigwalk_profile* profile, uint32_t location);

int sigwalk_profile_set_title(sigwalk_profile* profile, const char* title);
int sigwalk_profile_set_default_type(sigwalk_profile* profile, const char* name);
int sigwalk_profile_set_period(sigwalk_profile* profile, sigwalk_sample_type type, int64_t period);
/* `start_ns` is by CLOCK_REALTIME. */
int sigwalk_profile_set_time(sigwalk_profile* profile, int64_t start_ns, int64_t duration_ns);

/* `format` is a SIGWALK_FORMAT_ value. Give `*bytes`, which is terminated too, to free(). */
int sigwalk_profile_write(sigwalk_profile* profile, const char* path, int format);
int sigwalk_profile_write_to_memory(sigwalk_profile* profile, int format, char** bytes,
                                    size_t* size);

#pragma GCC visibility pop

/* A library that is older than this header would ignore the newer options, and hand out shorter
 * structs. These macros make a program refuse to link or to load with one. */
#define SIGWALK_INTERNAL_CHECKED_CREATE(kind)                            \
  static inline sigwalk_##kind* sigwalk_internal_##kind##_create(void) { \
    SIGWALK_INTERNAL_REQUIRE_ABI();                                      \
    return sigwalk_##kind##_create();                                    \
  }
SIGWALK_INTERNAL_CHECKED_CREATE(tables)
SIGWALK_INTERNAL_CHECKED_CREATE(sampler)
SIGWALK_INTERNAL_CHECKED_CREATE(handshake)
static inline int sigwalk_internal_install_crash_handler(const sigwalk_crash_options* options) {
  SIGWALK_INTERNAL_REQUIRE_ABI();
  return sigwalk_install_crash_handler(options);
}
#define sigwalk_install_crash_handler(...) sigwalk_internal_install_crash_handler(__VA_ARGS__)
#define sigwalk_tables_create() sigwalk_internal_tables_create()
#define sigwalk_sampler_create() sigwalk_internal_sampler_create()
#define sigwalk_handshake_create() sigwalk_internal_handshake_create()

/* The functions that start in their caller need its frame, with a frame pointer.
 * These macros see to that, even where the call is the caller's last act. */
#define SIGWALK_INTERNAL_KEEPING_FRAME(type, call)                \
  __extension__({                                                 \
    const type sigwalk_result_ = call;                            \
    __asm__ __volatile__("" : : "r"(__builtin_frame_address(0))); \
    sigwalk_result_;                                              \
  })
#define sigwalk_unwind(...) \
  SIGWALK_INTERNAL_KEEPING_FRAME(sigwalk_trace, sigwalk_unwind(__VA_ARGS__))
#define sigwalk_walk(...) SIGWALK_INTERNAL_KEEPING_FRAME(sigwalk_trace, sigwalk_walk(__VA_ARGS__))
#define sigwalk_write_trace(...) \
  SIGWALK_INTERNAL_KEEPING_FRAME(bool, sigwalk_write_trace(__VA_ARGS__))
#define sigwalk_write_all_traces(descriptor) \
  SIGWALK_INTERNAL_KEEPING_FRAME(bool, sigwalk_write_all_traces(descriptor))

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif /* SIGWALK_C_API_H_ */

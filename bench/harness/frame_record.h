// What a frame pointer points at, on x86-64 and aarch64 alike.

#ifndef SIGWALK_BENCH_HARNESS_FRAME_RECORD_H_
#define SIGWALK_BENCH_HARNESS_FRAME_RECORD_H_

namespace sigwalk::bench {

struct FrameRecord {
  const FrameRecord* caller;
  void* return_address;
};

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_FRAME_RECORD_H_

#include "sigwalk/internal/memory/copy_window.h"

#include <array>
#include <cstddef>
#include <new>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "sigwalk/unwind.h"

namespace sigwalk::internal {
namespace {

bool is_pooled(CopyWindow& window) { return window.buffer().size == CopyWindow::kPooledSize; }

// Borrows every window that is free.
class Hoard {
 public:
  Hoard() {
    for (CopyWindow& window : windows_) {
      if (is_pooled(window)) buffers_.insert(window.buffer().data);
    }
  }

  [[nodiscard]] std::size_t size() const { return buffers_.size(); }

 private:
  CopyWindow windows_[CopyWindow::kPoolSize];
  std::set<void*> buffers_;
};

TEST(Window, IsBorrowedOnFirstUseAndReturnedAtTheEnd) {
  {
    CopyWindow window;
    EXPECT_EQ(Hoard().size(), CopyWindow::kPoolSize);
    const void* const data = window.buffer().data;
    EXPECT_EQ(window.buffer().data, data);
    EXPECT_EQ(Hoard().size(), CopyWindow::kPoolSize - 1);
  }
  EXPECT_EQ(Hoard().size(), CopyWindow::kPoolSize);
}

TEST(Window, UsesItsOwnRoomUntilThePoolHasSome) {
  std::optional<Hoard> hoard(std::in_place);
  CopyWindow window;
  const CopyWindow::Buffer small = window.buffer();
  const Range own{address_of(&window), address_of(&window + 1)};
  EXPECT_TRUE(own.contains(address_of(small.data), small.size));
  EXPECT_GE(small.size, kRecordSize);
  hoard.reset();
  EXPECT_TRUE(is_pooled(window));
}

TEST(Window, AbandonedIsReclaimedByTheNextAtTheSameAddress) {
  alignas(CopyWindow) std::byte place[sizeof(CopyWindow)];
  CopyWindow* window = nullptr;
  // As when siglongjmp ends a walk, no destructor runs.
  for (std::size_t i = 0; i < 2 * CopyWindow::kPoolSize; ++i) {
    window = new (place) CopyWindow;
    EXPECT_TRUE(is_pooled(*window));
  }
  EXPECT_EQ(Hoard().size(), CopyWindow::kPoolSize - 1);
  window->~CopyWindow();
  EXPECT_EQ(Hoard().size(), CopyWindow::kPoolSize);
}

TEST(Window, IsNeverLentToTwoThreadsAtOnce) {
  std::array<int, 4> intrusions{};
  std::vector<std::thread> threads;
  threads.reserve(intrusions.size());
  for (int& count : intrusions) {
    threads.emplace_back([&count] {
      for (int round = 0; round < 50'000; ++round) {
        CopyWindow window;
        auto* const word = static_cast<volatile Address*>(window.buffer().data);
        *word = address_of(&count);
        if (round % 1024 == 0) std::this_thread::yield();
        if (*word != address_of(&count)) ++count;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(intrusions, (std::array<int, 4>{}));
}

TEST(Window, AnEmptyPoolDoesNotChangeATrace) {
  // The chain is longer than a pooled window, too.
  std::vector<std::array<Address, 5>> records(2000);
  std::vector<void*> wanted{pointer_to(1)};
  for (std::size_t i = 0; i < records.size(); ++i) {
    records[i] = {i + 1 < records.size() ? address_of(&records[i + 1]) : 0, i + 2};
    wanted.push_back(pointer_to(i + 2));
  }
  const auto trace_heap = [&] {
    std::vector<void*> pcs(wanted.size());
    const Registers start{1, address_of(records.data()), address_of(records.data())};
    EXPECT_EQ(unwind(start, pcs.data(), pcs.size()).stop, Stop::end_of_chain);
    return pcs;
  };
  EXPECT_EQ(trace_heap(), wanted);
  const Hoard hoard;
  EXPECT_EQ(hoard.size(), CopyWindow::kPoolSize);
  EXPECT_EQ(trace_heap(), wanted);
}

}  // namespace
}  // namespace sigwalk::internal

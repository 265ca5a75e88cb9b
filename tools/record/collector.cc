#include "tools/record/collector.h"

#include <algorithm>
#include <chrono>
#include <ctime>

#include "tools/record/filter.h"
#include "tools/record/proc.h"
#include "tools/record/stacks.h"
#include "tools/record/watcher.h"

namespace sigwalk::tool {

Summary collect(Inbox& inbox, pid_t command, Profile& profile, bool has_labels) {
  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration kRound = std::chrono::milliseconds(20);
  Summary summary;
  Watcher watcher(inbox, summary.unsampled);
  Stacks stacks(profile, has_labels, summary);

  const auto read_letters = [&](Clock::duration timeout) {
    for (const Letter& letter : inbox.receive(timeout)) {
      const Subject subject = letter.header.subject;
      if (subject == Subject::sample) {
        stacks.add(letter);
      } else if (subject == Subject::filter_proposed) {
        inbox.answer(letter, filter_spares_agent(letter.body));
      } else {
        watcher.heed(letter.header);
        if (subject == Subject::signal_changed) inbox.answer(letter, true);
      }
    }
  };

  for (Clock::time_point next_survey = Clock::now() + kRound; !inbox.is_closed();) {
    read_letters(kRound);
    const Clock::time_point start = Clock::now();
    if (start < next_survey) continue;
    const std::clock_t used_before = std::clock();
    inbox.set_queued_signals(number_in_status("self", "SigQ"));
    watcher.survey(command);
    // With thousands of threads a survey is slow, and must not take more than 2% of a processor.
    const std::chrono::microseconds used(std::clock() - used_before);
    next_survey = start + std::max<Clock::duration>(kRound, 50 * used);
    stacks.settle_ended_processes();
  }
  read_letters({});
  stacks.settle_all();
  summary.dropped += inbox.dropped();
  return summary;
}

}  // namespace sigwalk::tool

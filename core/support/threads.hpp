// The threads of one call. None outlives it, so a fork between calls is safe.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "support/services.hpp"

namespace nearkin {

class Team {
 public:
  // `poll` runs now and then on the calling thread, and throws to stop the work.
  Team(size_t threads, void (*poll)());
  ~Team();

  size_t size() const { return threads_; }

  // Calls work(begin, end) on stretches of `grain` items, each going to the next free thread. It
  // may be nested.
  void for_each(size_t count, size_t grain, const std::function<void(size_t, size_t)>& work);

  void check_in();

 private:
  using Clock = std::chrono::steady_clock;

  // A loop that other threads may join.
  struct Job {
    std::function<void()> serve;
    size_t places;
    size_t joined = 0;  // and not yet left
  };

  void attempt(const std::function<void()>& work) noexcept;
  void throw_if_failed();
  void start_helpers();
  void announce();
  void help_until(const std::function<bool()>& is_done) noexcept;

  const size_t threads_;
  void (*const poll_)();
  const std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point last_poll_{};
  std::atomic<bool> failed_ = false;
  std::atomic<uint64_t> changes_ = 0;

  std::mutex lock_;  // for all that follows, and for the jobs' counts
  std::condition_variable changed_;
  std::exception_ptr failure_;
  std::list<Job*> open_;  // the oldest first, which in a recursion is the largest
  std::list<std::thread> helpers_;
  size_t wanted_ = 0;  // helpers, by all jobs that have not ended
  bool ended_ = false;
};

}  // namespace nearkin

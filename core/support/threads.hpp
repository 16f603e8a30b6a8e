// The threads of one call. None outlives it, so a fork between calls is safe.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "support/services.hpp"

namespace nearkin {

class Team {
 public:
  // `poll` runs now and then on the calling thread, and throws to stop the work.
  Team(size_t threads, void (*poll)());

  size_t size() const { return threads_; }

  // Calls work(begin, end) on stretches of `grain` items, each going to the next free thread.
  void for_each(size_t count, size_t grain, const std::function<void(size_t, size_t)>& work);

  // Runs both, at the same time if a thread is free. May be nested.
  void both(const std::function<void()>& first, const std::function<void()>& second);

  void check_in();

 private:
  using Clock = std::chrono::steady_clock;

  void attempt(const std::function<void()>& work) noexcept;
  void wait(std::future<void>& helper) noexcept;
  void throw_if_failed();

  const size_t threads_;
  void (*const poll_)();
  const std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point last_poll_{};
  std::atomic<int64_t> free_;
  std::atomic<bool> failed_ = false;
  std::mutex failure_lock_;
  std::exception_ptr failure_;
};

}  // namespace nearkin

#include "support/threads.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace nearkin {
namespace {

// Polling takes the GIL, which a busy Python thread gives up only after some milliseconds.
constexpr std::chrono::milliseconds kPollInterval{100};

}  // namespace

Team::Team(size_t threads, void (*poll)())
    : threads_(std::max<size_t>(threads, 1)),
      poll_(poll),
      free_(static_cast<int64_t>(threads_) - 1) {}

void Team::check_in() {
  throw_if_failed();
  if (std::this_thread::get_id() != caller_) return;
  const auto now = Clock::now();
  if (last_poll_ == Clock::time_point{}) last_poll_ = now;
  if (now - last_poll_ < kPollInterval) return;
  last_poll_ = now;
  poll_();
}

void Team::throw_if_failed() {
  if (failed_.load(std::memory_order_acquire)) std::rethrow_exception(failure_);
}

void Team::attempt(const std::function<void()>& work) noexcept {
  try {
    work();
  } catch (...) {
    const std::lock_guard lock(failure_lock_);
    if (!failure_) failure_ = std::current_exception();
    failed_.store(true, std::memory_order_release);
  }
}

void Team::wait(std::future<void>& helper) noexcept {
  while (helper.wait_for(kPollInterval) != std::future_status::ready) attempt([&] { check_in(); });
}

void Team::for_each(size_t count, size_t grain, const std::function<void(size_t, size_t)>& work) {
  if (count <= grain) return work(0, count);
  std::atomic<size_t> next = 0;
  const auto serve = [&] {
    for (size_t begin; (begin = next.fetch_add(grain)) < count;) {
      check_in();
      work(begin, std::min(begin + grain, count));
    }
  };
  std::vector<std::future<void>> helpers;
  attempt([&] {
    for (size_t i = 1; i < threads_ && i * grain < count; ++i) {
      helpers.push_back(std::async(std::launch::async, [&] { attempt(serve); }));
    }
    serve();
  });
  for (auto& helper : helpers) wait(helper);
  throw_if_failed();
}

void Team::both(const std::function<void()>& first, const std::function<void()>& second) {
  check_in();
  if (free_.fetch_sub(1) <= 0) {
    ++free_;
    first();
    return second();
  }
  // Whichever of the two ends first frees its place; the other's place goes on as this thread.
  std::atomic<bool> one_ended = false;
  const auto run = [&](const std::function<void()>& work) {
    attempt(work);
    if (!one_ended.exchange(true)) ++free_;
  };
  auto helper = std::async(std::launch::async, [&] { run(second); });
  run(first);
  wait(helper);
  throw_if_failed();
}

void check_in(Team& team) { team.check_in(); }

void refuse(const char* message) { throw std::invalid_argument(message); }

}  // namespace nearkin

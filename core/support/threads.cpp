#include "support/threads.hpp"

#include <algorithm>
#include <stdexcept>

namespace nearkin {
namespace {

// Polling takes the GIL, which a busy Python thread gives up only after some milliseconds.
constexpr std::chrono::milliseconds kPollInterval{100};

// A thread with nothing to do stays awake for this long, since waking it takes about as long.
constexpr std::chrono::microseconds kAwake{150};

}  // namespace

Team::Team(size_t threads, void (*poll)()) : threads_(std::max<size_t>(threads, 1)), poll_(poll) {}

Team::~Team() {
  if (helpers_.empty()) return;
  {
    const std::lock_guard guard(lock_);
    ended_ = true;
    announce();
  }
  for (std::thread& helper : helpers_) {
    if (helper.joinable()) helper.join();
  }
}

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
    const std::lock_guard guard(lock_);
    if (!failure_) failure_ = std::current_exception();
    failed_.store(true, std::memory_order_release);
  }
}

void Team::announce() {
  ++changes_;
  changed_.notify_all();
}

void Team::start_helpers() {
  std::unique_lock guard(lock_);
  while (helpers_.size() < std::min(wanted_, threads_ - 1)) {
    std::thread& helper = helpers_.emplace_back();
    guard.unlock();
    helper = std::thread([this] { help_until([this] { return ended_; }); });
    guard.lock();
  }
}

void Team::help_until(const std::function<bool()>& is_done) noexcept {
  std::unique_lock guard(lock_);
  while (!is_done()) {
    if (!open_.empty()) {
      Job& job = *open_.front();
      if (--job.places == 0) open_.pop_front();
      ++job.joined;
      guard.unlock();
      attempt(job.serve);
      guard.lock();
      if (--job.joined == 0) announce();
      continue;
    }
    const auto has_changed = [&, seen = changes_.load()] { return changes_ != seen; };
    guard.unlock();
    for (const auto end = Clock::now() + kAwake; !has_changed() && Clock::now() < end;) {
      std::this_thread::yield();
    }
    attempt([&] { check_in(); });
    guard.lock();
    changed_.wait_for(guard, kPollInterval, has_changed);
  }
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
  const size_t places = std::min(threads_ - 1, (count - 1) / grain);
  if (places == 0) return serve();
  Job job = {serve, places};
  {
    const std::lock_guard guard(lock_);
    open_.push_back(&job);
    wanted_ += places;
    announce();
  }
  attempt([&] {
    start_helpers();
    serve();
  });
  {
    const std::lock_guard guard(lock_);
    open_.remove(&job);
    wanted_ -= places;
  }
  help_until([&] { return job.joined == 0; });
  throw_if_failed();
}

void check_in(Team& team) { team.check_in(); }

void refuse(const char* message) { throw std::invalid_argument(message); }

}  // namespace nearkin

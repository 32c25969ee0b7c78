#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <thread>
#include <utility>

#include "support/wakeup.hpp"

namespace outferry {

// Runs a function on a thread of its own, for work that nothing can interrupt, such as a name lookup.
// Destroying this object abandons the work, so the function must own what it uses.
template <typename Result>
class Background {
 public:
  template <typename Work>
  explicit Background(Work work) {
    std::packaged_task<Result()> task(std::move(work));
    result_ = task.get_future();
    std::thread([task = std::move(task), end = end_]() mutable {
      task();
      end->at = Clock::now();
      end->flag.raise();
    }).detach();
  }

  // Raised once the work has ended.
  const Wakeup& finished() const { return end_->flag; }
  Instant finished_at() const { return end_->at; }

  // Returns what the function returned, or throws what it threw. Call it once.
  Result take() { return result_.get(); }

 private:
  struct End {
    Wakeup flag;
    std::atomic<Instant> at;
  };

  std::shared_ptr<End> end_ = std::make_shared<End>();
  std::future<Result> result_;
};

}  // namespace outferry

#pragma once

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
    std::thread([task = std::move(task), finished = finished_]() mutable {
      task();
      finished->raise();
    }).detach();
  }

  // Raised once the work has ended.
  const Wakeup& finished() const { return *finished_; }

  // Returns what the function returned, or throws what it threw. Call it once.
  Result take() { return result_.get(); }

 private:
  std::shared_ptr<Wakeup> finished_ = std::make_shared<Wakeup>();
  std::future<Result> result_;
};

}  // namespace outferry

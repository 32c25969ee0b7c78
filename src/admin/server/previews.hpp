#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "operations/plan.hpp"

namespace outferry::admin {

// The plans that dry runs have shown, so that a confirmation takes exactly what was shown. Thread-safe.
class Previews {
 public:
  struct Preview {
    std::string pipeline;  // its Sampler::identity()
    operations::Plan plan;
    std::mutex mutex;  // held while the plan is carried out
    bool was_begun = false;
    std::optional<operations::ActionResult> result;
  };

  // Returns the token that confirms the plan.
  std::string add(const std::string& pipeline, operations::Plan plan);
  // Null once the preview has been forgotten.
  std::shared_ptr<Preview> find(const std::string& token);

 private:
  struct Entry {
    std::string token;
    Instant expires_at;
    std::shared_ptr<Preview> preview;
  };

  void forget_old();

  std::mutex mutex_;
  std::list<Entry> entries_;  // oldest first
};

}  // namespace outferry::admin

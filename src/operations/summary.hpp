#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace outferry::operations {

// The parked events of one pipeline and state that share a topic, a type and the pattern of their last error.
struct ErrorGroup {
  std::string id;  // see group_id()
  std::string pipeline;
  std::string state;
  std::string topic;
  std::string type;
  std::string error;  // see error_pattern()
  std::int64_t events = 0;
  Timestamp first_created_at = Timestamp::max();
  Timestamp last_created_at = Timestamp::min();

  // The first event of the group.
  ParkedRef example;
  std::string example_id;
  std::string example_error;
};

struct Summary {
  static constexpr std::size_t max_groups = 5000;

  std::vector<ErrorGroup> groups;  // dead, then retrying, then held, and the largest first
  std::int64_t events = 0;
  std::int64_t ungrouped = 0;  // the events that would have needed more than max_groups

  // Adds the summary of another database.
  void add(Summary other);
};

Summary summarize_parked(Store& store, const ParkedFilter& filter);

}  // namespace outferry::operations

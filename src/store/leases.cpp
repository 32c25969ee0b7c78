#include "store/leases.hpp"

namespace outferry {

const std::string& ShardState::stored_position() const {
  if (!position) throw ConfigError("the stored position is damaged; use a new pipeline name");
  return *position;
}

std::vector<std::string> resume_positions(Leases& leases, const std::string& pipeline, Source& source) {
  const auto before = leases.shards(pipeline);
  std::vector<std::string> positions;
  positions.reserve(before.size());
  for (const ShardState& shard : before) {
    positions.push_back(source.resume_position({pipeline, shard.shard}, shard.stored_position()));
  }
  // For a shard that a relay has claimed meanwhile, only the position that the claim stored is trusted: a
  // claim erases the sign by which a source tells that a position predates a restore.
  const auto after = leases.shards(pipeline);
  for (std::size_t i = 0; i < before.size() && i < after.size(); ++i) {
    if (after[i].epoch != before[i].epoch) positions[i] = after[i].stored_position();
  }
  return positions;
}

}  // namespace outferry

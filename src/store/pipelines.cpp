#include "store/pipelines.hpp"

#include <utility>

#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry {

StoredPipeline require_pipeline(Pipelines& pipelines, const std::string& name) {
  std::string others;
  for (StoredPipeline& pipeline : pipelines.list()) {
    if (pipeline.name == name) return std::move(pipeline);
    others += (others.empty() ? "this database has: " : ", ") + pipeline.name;
  }
  throw ConfigError("there is no pipeline \"{}\"; {}", printable(name),
                    others.empty() ? "the first `outferry run` creates one" : others);
}

}  // namespace outferry

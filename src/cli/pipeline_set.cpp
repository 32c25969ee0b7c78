#include "cli/pipeline_set.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <set>
#include "cli/adapters.hpp"
#include "cli/rotating_sink.hpp"
#include "cli/tenant_template.hpp"
#include "support/exhaustion.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

// Up to this many pipelines keep their threads and connections, and so their shortest latency.
constexpr std::size_t most_blocks_kept_awake = 16;

// Equal for settings that name one server in one way, now and after their files have changed.
std::string sharing_key(const Options& options, const FileSettings& files, std::string_view name,
                        std::string_view section = {}) {
  auto names = options.remaining();
  std::erase_if(names, [&](const auto& each) {
    return each != name && (section.empty() || !each.starts_with(section));
  });
  auto key = options.fingerprint(names);
  for (const FileSetting& file : select_in_use(files, options, name, section)) key += file.origin + '\n';
  return key;
}

bool has_placeholder(Options options, std::string_view setting) {
  return options.text(setting).value_or("").find(tenant_placeholder) != std::string::npos;
}

}  // namespace

PipelineSet::PipelineSet(const RunSettings& settings, Parts parts, Complete complete)
    : once_(settings.once),
      parts_(parts),
      complete_(std::move(complete)),
      files_(settings.files),
      has_many_blocks_(settings.blocks.size() > most_blocks_kept_awake) {
  for (const PipelineBlock& given : settings.blocks) {
    Block& block = blocks_.emplace_back(Block{given});
    const bool is_template = has_placeholder(given.options, "db") || has_placeholder(given.options, "table");
    if (!given.tenants) {
      if (is_template)
        given.options.refuse(
            "db", "or \"table\" has {tenant} in it, which needs tenants, tenants_file or tenants_query");
      block.pipelines[""] = make(given, std::nullopt);
      continue;
    }
    if (!is_template)
      given.options.refuse(
          "db", "or \"table\" must have {tenant} in it, or every tenant would send the same events");
    if (given.name.size() > max_block_name_bytes)
      given.options.refuse("pipeline",
                           fmt::format("can have {} characters if it has tenants", max_block_name_bytes));
    make(given, "tenant");
    block.next_listing = Instant::min();
  }
}

std::shared_ptr<const Pipeline> PipelineSet::make(const PipelineBlock& block,
                                                  const std::optional<std::string>& tenant) {
  Options options = block.options;
  Pipeline pipeline{block.name};
  FileSettings own_files;
  if (tenant && block.tenants) {
    fill_in_tenant(options, own_files = files_, *tenant);
    pipeline.name = tenant_pipeline_name(block.name, *tenant);
    pipeline.tenant = {block.name, *tenant, block.tenants->has_metrics_for_each()};
    pipeline.fingerprint = pipeline.tenant->has_own_metrics ? "each" : "summed";
  }
  const FileSettings& files = tenant ? own_files : files_;
  pipeline.fingerprint += options.fingerprint(options.remaining());
  pipeline.database = share_database(options, files);
  if (parts_ == Parts::all) {
    pipeline.destination = share_destination(options, files);
    pipeline.take_settings(options, once_, tenant || has_many_blocks_);
    options.refuse_unknown();
  }
  if (complete_) complete_(pipeline);
  return std::make_shared<const Pipeline>(std::move(pipeline));
}

// Pipelines with one Database can share connections.
std::shared_ptr<const Database> PipelineSet::share_database(Options& options, const FileSettings& files) {
  auto& known = databases_[sharing_key(options, files, db_flag)];
  auto database = known.lock();
  if (!database) known = database = take_database(options, files);
  options.ignore(db_flag);
  return database;
}

// Pipelines with one Destination share its certificates and tokens.
std::shared_ptr<const Destination> PipelineSet::share_destination(Options& options,
                                                                  const FileSettings& files) {
  auto& known = destinations_[sharing_key(options, files, to_flag, sink_option_flag.section)];
  auto destination = known.lock();
  if (!destination) known = destination = take_rotating_destination(options, files);
  options.ignore(to_flag);
  options.section(sink_option_flag.section);
  return destination;
}

void PipelineSet::set_tenants(Block& block, const std::vector<std::string>& tenants) {
  std::set<std::string_view> taken_names;
  for (const Block& other : blocks_) {
    if (&other == &block) continue;
    for (const auto& [tenant, pipeline] : other.pipelines) taken_names.insert(pipeline->name);
  }
  std::map<std::string, int> spellings;
  for (const auto& tenant : tenants) ++spellings[lowercase(tenant)];
  decltype(block.pipelines) next;
  std::string first_refusal;
  for (const auto& tenant : tenants) {
    try {
      const auto known = block.pipelines.find(tenant);
      if (known == block.pipelines.end() && spellings[lowercase(tenant)] > 1)
        throw ConfigError("another name differs only in letter case, which many servers ignore");
      auto pipeline = known != block.pipelines.end() ? known->second : make(block.settings, tenant);
      if (!taken_names.insert(pipeline->name).second)
        throw ConfigError("another pipeline has its name, {}; rename one of their blocks", pipeline->name);
      next.emplace(tenant, std::move(pipeline));
    } catch (const Error& error) {
      if (first_refusal.empty())
        first_refusal = fmt::format("tenant \"{}\" is not served: {}", printable(tenant, 80), error.what());
    }
  }
  const auto refused = tenants.size() - next.size();
  block.problem =
      refused > 1 ? fmt::format("{} (nor are {} more)", first_refusal, refused - 1) : first_refusal;
  if (!next.empty()) block.pipelines = std::move(next);
  const auto is_unused = [](const auto& entry) { return entry.second.expired(); };
  std::erase_if(databases_, is_unused);
  std::erase_if(destinations_, is_unused);
}

void PipelineSet::inherit_tenants(const PipelineSet& former) {
  for (Block& block : blocks_) {
    const auto namesake = std::ranges::find(former.blocks_, block.settings.name,
                                            [](const Block& each) { return each.settings.name; });
    if (!block.settings.tenants || namesake == former.blocks_.end() || !namesake->settings.tenants) continue;
    std::vector<std::string> tenants;
    for (const auto& [tenant, pipeline] : namesake->pipelines) tenants.push_back(tenant);
    set_tenants(block, tenants);
  }
}

bool PipelineSet::list_tenants(const Wakeup* cancel) {
  bool has_changed = false;
  for (Block& block : blocks_) {
    const auto& list = block.settings.tenants;
    if (!list || Clock::now() < block.next_listing) continue;
    const auto before = std::pair(block.pipelines, block.problem);
    try {
      set_tenants(block, list->read(cancel));
    } catch (const std::exception& error) {
      block.problem = fmt::format("cannot list the tenants, so {} are served: {}",
                                  block.pipelines.empty() ? "none" : "the former ones", explain(error));
    }
    const auto interval = list->interval();
    block.next_listing = interval ? Clock::now() + *interval : Instant::max();
    has_changed |= before.first != block.pipelines || before.second != block.problem;
  }
  return has_changed;
}

Instant PipelineSet::next_listing() const {
  return std::ranges::min_element(blocks_, {}, &Block::next_listing)->next_listing;
}

SharedPipelines PipelineSet::pipelines() const {
  SharedPipelines all;
  for (const Block& block : blocks_) {
    for (const auto& [tenant, pipeline] : block.pipelines) all.push_back(pipeline);
  }
  if (all.empty()) throw Error("{}", fmt::join(problems(), "; "));
  return all;
}

std::vector<admin::TenantListing> PipelineSet::listings() const {
  std::vector<admin::TenantListing> all;
  for (const Block& block : blocks_) {
    if (block.settings.tenants) all.push_back({block.settings.name, block.pipelines.size(), block.problem});
  }
  return all;
}

std::vector<std::string> PipelineSet::problems() const {
  std::vector<std::string> all;
  for (const auto& listing : listings()) {
    if (!listing.problem.empty())
      all.push_back(fmt::format("pipeline {}: {}", listing.block, listing.problem));
  }
  return all;
}

}  // namespace outferry::cli

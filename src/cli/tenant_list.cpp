#include "cli/tenant_list.hpp"

#include <algorithm>
#include "cli/adapters.hpp"
#include "cli/tenant_template.hpp"
#include "runtime/shared_connection.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace outferry::cli {
namespace {

constexpr std::size_t max_tenant_file_bytes = 4 << 20;

enum class TenantMetrics : std::uint8_t { summed, each };

const Setting tenants_setting{"tenants", "NAME,...",
                              "Run a pipeline for each, with {tenant} in --db or --table",
                              Setting::Kind::patterns};
const Setting tenants_file_setting{"tenants_file", "FILE", "The same, from a file with a name on each line"};
const Setting tenants_query_setting{"tenants_query", "SQL", "The same, from a query of one column"};
const Setting tenants_db_setting{"tenants_db", "URL", "Where that query runs (--db, if it has no {tenant})"};
const DurationSetting tenants_interval_setting({"tenants_interval", "TIME",
                                                "How often the file or the query is read"},
                                               std::chrono::seconds(30),
                                               {std::chrono::milliseconds(100), std::chrono::hours(24)});
const ChoiceSetting tenant_metrics_setting({"tenant_metrics", "summed|each",
                                            "One series for all tenants, or for each"},
                                           TenantMetrics::summed);

std::vector<std::string> read_tenant_file(const std::string& path) {
  const auto content = read_file(path, max_tenant_file_bytes);
  const std::string_view text = without_byte_order_mark(content);
  if (!is_storable_text(text)) throw ConfigError("{} is not UTF-8 text; save it as UTF-8", path);
  std::vector<std::string> names;
  for (const auto line : split(text, '\n')) {
    for (const auto part : split(line, '\r')) {
      if (const auto name = trim(part); !name.empty() && !name.starts_with('#')) names.emplace_back(name);
    }
  }
  return names;
}

std::unique_ptr<Database> take_listing_database(Options& options, const ConfigFile& file) {
  Options own = options;
  if (const auto given = options.text(tenants_db_setting))
    own.set("db", *given, options.origin(tenants_db_setting));
  file.resolve_database(own);
  if (Options(own).text(db_flag).value_or("").find(tenant_placeholder) != std::string::npos)
    options.refuse(tenants_query_setting,
                   "needs tenants_db, the URL of the one database that lists the tenants");
  return take_database(own, file.file_settings);
}

}  // namespace

SettingList TenantList::declared_settings() {
  return {tenants_setting,    tenants_file_setting,     tenants_query_setting,
          tenants_db_setting, tenants_interval_setting, tenant_metrics_setting};
}

std::optional<TenantList> TenantList::take(Options& options, const ConfigFile& file) {
  TenantList list;
  const Duration interval = tenants_interval_setting.take(options);
  list.has_metrics_for_each_ = tenant_metrics_setting.take(options) == TenantMetrics::each;
  if (options.has(tenants_setting)) {
    refuse_any(options, {tenants_file_setting, tenants_query_setting}, "does not go with tenants; keep one");
    list.names_ = options.list(tenants_setting);
    if (list.names_.empty()) options.refuse(tenants_setting, "is empty");
  } else if (options.has(tenants_file_setting)) {
    refuse_any(options, {tenants_query_setting}, "does not go with tenants_file; keep one");
    list.path_ = options.text(tenants_file_setting);
    list.interval_ = interval;
  } else if (const auto query = options.text(tenants_query_setting)) {
    list.query_ = *query;
    list.database_ = take_listing_database(options, file);
    list.interval_ = interval;
  } else {
    options.ignore(tenants_db_setting);
    return std::nullopt;
  }
  options.ignore(tenants_db_setting);
  return list;
}

std::vector<std::string> TenantList::read(const Wakeup* cancel) const {
  auto names = path_       ? read_tenant_file(*path_)
               : database_ ? database_->connect({.timeout = query_timeout, .cancel = cancel})
                                 ->select_texts(query_, max_tenants + 1)
                           : names_;
  if (names.size() > max_tenants)
    throw ConfigError("the list has over {} names; divide them between several blocks", max_tenants);
  if (names.empty()) throw Error("the list is empty");
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace outferry::cli

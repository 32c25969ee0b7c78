#include <array>
#include "store/sql/sql_store.hpp"
#include "support/text.hpp"

namespace outferry::sql {
namespace {

constexpr std::size_t max_action_field_bytes = 1000;

class SqlActions final : public Actions {
 public:
  SqlActions(Connection& connection, const StoreHooks& hooks) : connection_(connection), hooks_(hooks) {}

  std::optional<std::string> why_unreadable() override {
    return hooks_.find_table_remedy(connection_, "actions", {"SELECT"});
  }

  std::optional<std::string> why_unwritable() override {
    return hooks_.find_table_remedy(connection_, "actions", {"SELECT", "INSERT", "UPDATE", "DELETE"});
  }

  bool begin(const Action& action) override {
    const auto stored = [](const std::string& text) { return printable_ascii(text, max_action_field_bytes); };
    const auto oldest =
        connection_.run({"SELECT at_us FROM {actions} ORDER BY at_us DESC LIMIT 1 OFFSET ?", max_kept - 1});
    if (!oldest.rows.empty())
      connection_.run({"DELETE FROM {actions} WHERE at_us <= ?", oldest.value().number});
    const Statement insert(R"(
        INSERT INTO {actions} (request, at_us, who, action, pipeline, selection, events)
        VALUES (?, {now}, ?, ?, ?, ?, ?) {or_nothing})",
                           action.request, stored(action.who), action.name, stored(action.pipelines),
                           stored(action.selection), action.events);
    // MySQL's form of {or_nothing} would overwrite the pipelines, so a known request is not inserted at all.
    return !find(action.request) && connection_.run(insert).changed == 1;
  }

  void finish(const std::string& request, std::int64_t events) override {
    connection_.run({"UPDATE {actions} SET events = ?, finished = 1 WHERE request = ?", events, request});
  }

  void withdraw(const std::string& request) override {
    connection_.run({"DELETE FROM {actions} WHERE request = ?", request});
  }

  std::optional<Action> find(const std::string& request) override {
    auto found = read({"request = ?", request});
    return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
  }

  std::vector<Action> list() override { return read("1 = 1"); }

 private:
  std::vector<Action> read(const Statement& condition) {
    const auto bounded = [](const char* column) {
      return Statement("substr(?, 1, ?) AS ?", Raw{column}, literal(max_action_field_bytes + 10),
                       Raw{column});
    };
    const auto found = connection_.run(
        {"SELECT ?, at_us, events, finished FROM {actions} WHERE ? ORDER BY at_us DESC LIMIT ?",
         join(std::array{"request", "who", "action", "pipeline", "selection"}, ", ", bounded), condition,
         max_kept});
    std::vector<Action> actions;
    for (const Row row : found.rows) {
      actions.push_back({row["request"].string(), row["at_us"].time(), restore_unicode(row["who"].text),
                         row["action"].string(), row["pipeline"].string(),
                         restore_unicode(row["selection"].text), row["events"].number,
                         row["finished"].is_true()});
    }
    return actions;
  }

  Connection& connection_;
  const StoreHooks& hooks_;
};

}  // namespace

std::unique_ptr<Actions> make_actions(Connection& connection, const StoreHooks& hooks) {
  return std::make_unique<SqlActions>(connection, hooks);
}

}  // namespace outferry::sql

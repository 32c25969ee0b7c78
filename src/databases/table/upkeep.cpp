#include "databases/table/upkeep.hpp"

#include <limits>
#include <utility>

#include "support/error.hpp"

namespace outferry::table {
namespace {

using sql::Raw;
using sql::Statement;

// Not the opposite of unpublished: a row with some third status was never sent.
Statement is_published(const OutboxTable& table, const Mapping& mapping) {
  const Column* marker = table.marker();
  if (marker == nullptr || mapping.deletes) return "1 = 0";
  const Raw column{reference(*marker)};
  if (table.layout().find(Role::published) == nullptr) return {"? IS NOT NULL", column};
  if (mapping.published_value)
    return {"? = ?", column, Raw{table.engine().literal(*mapping.published_value)}};
  return {"? = ?", column, Raw{marker->kind == Kind::boolean ? "true" : "1"}};
}

// Parked, or discarded.
Statement is_set_aside(const OutboxTable& table, const std::string& pipeline) {
  return {"(SELECT 1 FROM {set_aside} s WHERE s.pipeline = ? AND s.row_id = ?) IS NOT NULL", pipeline,
          table.row_id_sql()};
}

Raw name_with_alias(const OutboxTable& table) { return {sql_name(table.inspection().table.name) + " AS t"}; }

// The value as an event carries it. For bytes, this is bytes_as_text() in SQL.
Statement text_of(const OutboxTable& table, Role role) {
  const Column* column = table.layout().find(role);
  if (column == nullptr) return "NULLIF('', '')";
  if (column->kind != Kind::binary) return {"?", Raw{table.engine().read(*column, Engine::Reading::bytes)}};
  return {"?",
          Raw{fmt::format(
              "CASE WHEN {1} IS NULL THEN NULL WHEN length({0}) = 33 THEN lower(substr({0}, 2, 8) || '-' || "
              "substr({0}, 10, 4) || '-' || substr({0}, 14, 4) || '-' || substr({0}, 18, 4) || '-' || "
              "substr({0}, 22)) ELSE lower(substr({0}, 2)) END",
              table.engine().read(*column, Engine::Reading::key_part), reference(*column))}};
}

class MarkedRows final : public PublishedRows {
 public:
  MarkedRows(std::shared_ptr<const OutboxTable> table, const Mapping& mapping, const std::string& pipeline,
             const Column& age)
      : table_(std::move(table)),
        key_(sql::join(table_->layout().row_key, ", ",
                       [](const Column& column) { return Raw{reference(column)}; })),
        keyed_table_{name_with_alias(*table_).text + table_->inspection().key_hint},
        is_published_(is_published(*table_, mapping)),
        columns_(
            "?, ?, CASE WHEN ? THEN 1 ELSE 0 END, CASE WHEN ? THEN CASE WHEN ? THEN 0 ELSE 1 END ELSE 0 END",
            table_->row_id_sql(), Raw{table_->engine().read(age, Engine::Reading::time)}, is_published_,
            Raw{table_->is_unpublished(reference(*table_->marker()))}, is_set_aside(*table_, pipeline)) {}

  std::optional<Stretch> survey(sql::Connection& connection, const std::string& from, Timestamp cutoff,
                                Timestamp now) const override {
    const std::size_t limit = table_->engine().traits().rows_per_statement;
    Statement select("SELECT ? FROM ?", columns_, keyed_table_);
    // Reading the key from its row spares it a round trip through text, whatever its types.
    if (!from.empty()) {
      select.add(" WHERE (?) >= (SELECT ? FROM ? WHERE ?)", key_, key_, keyed_table_, has_key({&from, 1}));
    }
    auto found = connection.run(select.add(" ORDER BY ? LIMIT ?", key_, limit + 1));
    if (found.rows.empty() && !from.empty()) return std::nullopt;

    Stretch stretch;
    if (found.rows.size() > limit) {
      stretch.next = found.rows.back()[0].string();
      found.rows.pop_back();
    }
    for (const sql::Row row : found.rows) {
      const auto created = row[1].maybe_time();
      // A row that is undated, or dated in the future, says nothing about the age of those after it.
      if (!created || *created > now) continue;
      if (*created >= cutoff) {
        stretch.has_young_rows = true;
      } else if (row[2].number != 0) {
        stretch.removable.push_back(row[0].string());
      } else {
        stretch.pending += row[3].number;
      }
    }
    return stretch;
  }

  std::int64_t remove(sql::Connection& connection, const std::vector<std::string>& row_ids) const override {
    const Engine& engine = table_->engine();
    const std::vector<std::string_view> names(row_ids.begin(), row_ids.end());
    // The CASE keeps the planner to the key's index.
    return connection.run_last(
        {"? FROM ? WHERE ? AND ? AND CASE WHEN ? THEN 1 ELSE 0 END > 0",
         Raw{std::string(engine.traits().delete_prefix)}, keyed_table_, has_key(row_ids),
         engine.is_among(table_->row_id_sql().text, names), is_published_},
        std::numeric_limits<std::int64_t>::max());
  }

  bool is_oldest_first() const override { return table_->layout().row_key.front().is_sequence; }

 private:
  Statement has_key(std::span<const std::string> row_ids) const {
    const auto& columns = table_->layout().row_key;
    const auto tag = tag_of(columns);
    std::vector<Key> keys;
    for (const auto& row_id : row_ids) {
      if (auto key = parse_key(row_id, tag); key.size() == columns.size()) keys.push_back(std::move(key));
    }
    return keys.empty() ? "1 = 0" : table_->engine().has_key(columns, keys);
  }

  std::shared_ptr<const OutboxTable> table_;
  Statement key_;
  Raw keyed_table_;
  Statement is_published_;
  Statement columns_;  // row id, age, whether published, whether pending
};

}  // namespace

SearchView search_view_of(const OutboxTable& table, const Mapping& mapping, const std::string& pipeline) {
  const Layout& layout = table.layout();
  const Column* created = layout.find(Role::created_at);
  SearchView view{
      .table = {"?", name_with_alias(table)},
      .columns = {"? AS id, ? || COALESCE(?, '') AS topic, ? AS event_key, ? AS created_at, ? AS type",
                  text_of(table, Role::id), Raw{table.engine().literal(layout.topic_prefix)},
                  text_of(table, Role::topic), text_of(table, Role::key),
                  Raw{created != nullptr ? table.engine().read(*created, Engine::Reading::time) : "NULL"},
                  text_of(table, Role::type)},
      .number = std::nullopt,
      .passed = Statement("? OR ?", is_published(table, mapping), is_set_aside(table, pipeline))};
  if (layout.row_key.size() == 1 && layout.row_key[0].kind == Kind::integer) {
    view.number = Statement("?", Raw{reference(layout.row_key[0])});
  }
  return view;
}

std::unique_ptr<PublishedRows> published_rows_of(std::shared_ptr<const OutboxTable> table,
                                                 const Mapping& mapping, const std::string& pipeline) {
  if (mapping.deletes) {
    throw ConfigError("table {} needs no pruning, since its rows are deleted as they are delivered",
                      table->name());
  }
  const Column* age = table->layout().find(Role::created_at);
  if (age == nullptr) age = table->layout().find(Role::published_at);
  if (age == nullptr) {
    throw ConfigError(
        "table {} cannot be pruned, since no column says how old a row is; name one with --column "
        "created_at=NAME",
        table->name());
  }
  return std::make_unique<MarkedRows>(std::move(table), mapping, pipeline, *age);
}

}  // namespace outferry::table

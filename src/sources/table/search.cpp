#include "sources/table/search.hpp"

#include <fmt/core.h>

#include "sources/sql/search.hpp"
#include "store/sql/set_aside.hpp"

namespace outferry::table {
namespace {

// Longer than any text that is searched for.
constexpr int max_shown_length = 1 << 16;

// The value as an event carries it. For a binary column, this is the row mapper's text for an id, in SQL.
sql::Raw text_of(const OutboxTable& table, Role role) {
  const Column* column = table.layout().find(role);
  if (column == nullptr) return {"NULLIF('', '')"};
  if (column->kind != Kind::binary) {
    return {fmt::format("substr({}, 1, {})", table.engine().read(*column, Engine::Form::bytes),
                        max_shown_length)};
  }
  // A key part is a letter and then the bytes in hex.
  return {fmt::format(R"(
      CASE WHEN {1} IS NULL THEN NULL
           WHEN length({0}) = 33 THEN lower(substr({0}, 2, 8) || '-' || substr({0}, 10, 4) || '-' ||
                                            substr({0}, 14, 4) || '-' || substr({0}, 18, 4) || '-' || substr({0}, 22))
           ELSE lower(substr({0}, 2)) END)",
                      table.engine().read(*column, Engine::Form::key_part), reference(*column))};
}

}  // namespace

SearchPage search_table(sql::Connection& connection, const OutboxTable& table, const EventQuery& query) {
  const Layout& layout = table.layout();
  sql::SearchView view{
      .table = {"?", table.name_with_alias()},
      .columns = {"? AS id, ? || COALESCE(?, '') AS topic, ? AS event_key, ? AS created_at, ? AS type",
                  text_of(table, Role::id), sql::Raw{table.engine().literal(layout.topic_prefix)},
                  text_of(table, Role::topic), text_of(table, Role::key), sql::Raw{table.created_at()},
                  text_of(table, Role::type)}};
  view.is_set_aside = sql::is_set_aside(query.pipeline, table.row_id_sql());
  view.is_passed.emplace_back("? OR ?", sql::Raw{table.conditions().is_published()}, view.is_set_aside);
  if (layout.row_key.size() == 1 && layout.row_key[0].kind == Kind::integer) {
    view.number = sql::Statement("?", sql::Raw{reference(layout.row_key[0])});
  }
  return sql::search_table(connection, view, query);
}

}  // namespace outferry::table

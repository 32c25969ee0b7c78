#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

#include "sources/table/layout.hpp"
#include "sources/table/mapping.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::table {
namespace {

// The mapping that the refusal offers for pasting, if the table is refused and one is offered.
std::optional<Mapping> suggested(const Description& table, Mapping mapping, Reading reading) try {
  resolve(table, mapping, reading);
  return std::nullopt;
} catch (const ConfigError& error) {
  const std::string_view message = error.what();
  const auto start = message.find("columns = { ");
  if (start == std::string_view::npos) return std::nullopt;
  for (const auto entry : split(message.substr(message.find('{', start) + 1), ',')) {
    const auto role = std::ranges::find(all_roles(), trim(split(entry, '=')[0]), &RoleNames::setting);
    mapping.columns[role->role] = split(entry, '"')[1];
  }
  return mapping;
}

// Most roles get a column with one of their names, and most of those a type that fits.
Description random_table(Reading reading) {
  Description table{
      .name = {"", "outbox"}, .database = "any", .has_times_as_text = *rc::gen::arbitrary<bool>()};
  const auto one_in = [](int n) { return *rc::gen::resize(100, rc::gen::inRange(0, n)) == 0; };
  const auto any_kind = rc::gen::resize(100, rc::gen::inRange(0, static_cast<int>(Kind::other) + 1));
  for (const RoleNames& role : all_roles()) {
    const auto names = std::string(role.usual) + " " + std::string(role.guesses);
    Column column{.name = std::string(*rc::gen::elementOf(split(trim(names), ' '))),
                  .is_nullable = !one_in(4)};
    do {
      column.kind = static_cast<Kind>(*any_kind);
    } while (!unmet_need(role.role, column, table, reading).empty() && !one_in(30));
    column.is_sequence = column.kind == Kind::integer && one_in(2);
    if (!one_in(8) && table.find_alike(column.name) == nullptr) table.columns.push_back(column);
  }
  if (!table.columns.empty() && !one_in(8)) table.unique_key = {table.columns.front().name};
  return table;
}

TEST(Suggestion, IsAlwaysAMappingThatIsAccepted) {
  int suggestions = 0;
  const auto property = [&] {
    const auto reading = *rc::gen::element(Reading::marking, Reading::log);
    const Description table = random_table(reading);
    Mapping mapping{.table = table.name, .deletes = *rc::gen::arbitrary<bool>()};
    if (*rc::gen::arbitrary<bool>()) {
      mapping.unpublished_values = {"NEW"};
      mapping.published_value = "SENT";
    }
    if (const auto offered = suggested(table, mapping, reading)) {
      ++suggestions;
      resolve(table, *offered, reading);
    }
  };
  for (int round = 0; round < 5; ++round) {
    EXPECT_TRUE(rc::check([&] {
      for (int skipped = 0; skipped < round; ++skipped) *rc::gen::arbitrary<int>();
      property();
    }));
  }
  EXPECT_GT(suggestions, 50);
}

TEST(Suggestion, TakesATimeForATimeWhateverItsName) {
  const Description table{{"", "outbox"},
                          "any",
                          {{"id", "", Kind::integer, true},
                           {"topic", "", Kind::text},
                           {"partitionkey", "", Kind::text},
                           {"body", "", Kind::text},
                           {"dispatched", "", Kind::time, false, true}},
                          {"id"}};
  const auto offered = suggested(table, {}, Reading::marking).value_or(Mapping());
  EXPECT_EQ(offered.columns.at(Role::published_at), "dispatched");
  EXPECT_FALSE(offered.columns.contains(Role::published));
}

}  // namespace
}  // namespace outferry::table

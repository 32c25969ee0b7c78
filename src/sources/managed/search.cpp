#include "sources/sql/search.hpp"
#include "sources/managed/managed_table.hpp"

namespace outferry::managed {
namespace {

class Search final : public EventSearch {
 public:
  Search(sql::Connection& connection, const EventTable& table) : connection_(connection), table_(table) {}

  SearchPage search(const EventQuery& query) override {
    sql::SearchView view{"{events} e", "id, topic, e.key AS event_key, created_at, type", "seq"};
    for (const auto& position : query.positions)
      view.is_passed.push_back(table_.delivered_predicate(position));
    return sql::search_table(connection_, view, query);
  }

 private:
  sql::Connection& connection_;
  const EventTable& table_;
};

}  // namespace

std::unique_ptr<EventSearch> make_search(sql::Connection& connection, const EventTable& table) {
  return std::make_unique<Search>(connection, table);
}

}  // namespace outferry::managed

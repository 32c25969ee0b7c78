#include "sql/connection_pool.hpp"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <optional>

#include "support/error.hpp"

namespace outferry::sql {
namespace {

using namespace std::chrono_literals;

// A connection that has been lent for longer does not count against the limit, so that users who wait for a
// lock or a slow query hold no other up.
constexpr Duration longest_quick_use = 250ms;
constexpr Duration longest_idle_time = 2s;

}  // namespace

struct ConnectionPool::Member {
  WakeupFollower cancel;  // follows the borrower's
  std::unique_ptr<Connection> connection;
  std::string server;
  Instant since;  // when it was lent or given back
};

class ConnectionPool::Group {
 public:
  using Members = std::list<Member>;

  Group(Connect connect, Duration timeout) : connect_(std::move(connect)), timeout_(timeout) {}

  // Waits for the caller's turn. The member has no connection if it is new.
  Members::iterator lend(const Wakeup* cancel) {
    Members stale;
    std::unique_lock lock(mutex_);
    const auto place = waiting_.emplace(waiting_.end());
    const Instant deadline = Clock::now() + timeout_;
    const auto is_served = [&] { return place == waiting_.begin() && has_room(); };
    bool has_turn = is_served();
    while (!has_turn && Clock::now() < deadline && (cancel == nullptr || !cancel->is_raised()))
      has_turn = place->wait_for(lock, longest_quick_use / 5, is_served);
    waiting_.erase(place);
    wake_next();
    if (!has_turn)
      throw Error("no shared connection to the database came free in time; the server is slow or frozen");
    take_stale(stale);
    if (idle_.empty()) idle_.emplace_back();
    lent_.splice(lent_.end(), idle_, std::prev(idle_.end()));
    lent_.back().since = Clock::now();
    return std::prev(lent_.end());
  }

  void connect(Member& member) {
    member.connection = connect_({.timeout = timeout_, .cancel = &member.cancel});
    member.server = member.connection->identify_server();
  }

  void take_back(Members::iterator member, bool is_usable) {
    Members closing;  // closed after the lock is released
    const std::lock_guard lock(mutex_);
    member->since = Clock::now();
    Members& place = is_usable ? idle_ : closing;
    place.splice(place.end(), lent_, member);
    wake_next();
  }

 private:
  bool has_room() const {
    const Instant slow = Clock::now() - longest_quick_use;
    const auto is_quick = [&](const Member& member) { return member.since > slow; };
    return std::ranges::count_if(lent_, is_quick) < shared_connections;
  }

  void wake_next() {
    if (!waiting_.empty()) waiting_.front().notify_one();
  }

  void take_stale(Members& stale) {
    const Instant unused = Clock::now() - longest_idle_time;
    while (!idle_.empty() && idle_.front().since < unused) stale.splice(stale.end(), idle_, idle_.begin());
  }

  const Connect connect_;
  const Duration timeout_;
  std::mutex mutex_;
  Members idle_;  // the longest unused first
  Members lent_;
  std::list<std::condition_variable> waiting_;
};

class ConnectionPool::Shared final : public Connection {
 public:
  Shared(std::shared_ptr<Group> group, const Wakeup* cancel) : group_(std::move(group)), cancel_(cancel) {}
  ~Shared() override { give_back(false); }

  Result run(const Statement& statement) override {
    return use([&](Connection& real) { return real.run(statement); });
  }
  void run_script(std::string_view statements) override {
    use([&](Connection& real) { return real.run_script(statements), true; });
  }
  void begin(Purpose purpose) override {
    is_in_transaction_ = true;
    use([&](Connection& real) { return real.begin(purpose), true; });
  }
  void commit() override {
    is_in_transaction_ = false;
    use([](Connection& real) { return real.commit(), true; });
  }
  std::int64_t run_last(const Statement& write, std::int64_t max_rows) override {
    return use([&](Connection& real) { return real.run_last(write, max_rows); });
  }
  std::string identify_server() override { return use(std::mem_fn(&Connection::identify_server)); }
  Statement size_of(std::string_view table, const char* column) const override {
    return use([&](Connection& real) { return real.size_of(table, column); });
  }
  void allow_values_up_to(std::int64_t bytes) override { value_bytes_ = std::max(value_bytes_, bytes); }
  bool has_lateral_joins() const override { return use(std::mem_fn(&Connection::has_lateral_joins)); }
  Statement page_limit(std::int64_t rows) const override {
    return use([&](Connection& real) { return real.page_limit(rows); });
  }
  bool stores_unicode() const override { return use(std::mem_fn(&Connection::stores_unicode)); }
  void terminate_lock_holder(const Statement& rows) override {
    use([&](Connection& real) { return real.terminate_lock_holder(rows), true; });
  }
  std::vector<ConnectionLimit> limits() override { return use(std::mem_fn(&Connection::limits)); }

 private:
  // A transaction that fails keeps its connection, since some failures let the caller begin again.
  template <typename Work>
  std::invoke_result_t<Work, Connection&> use(Work work) const try {
    if (!member_) borrow();
    auto result = work(*(*member_)->connection);
    if (!is_in_transaction_) give_back(true);
    return result;
  } catch (const std::exception&) {
    if (!is_in_transaction_ || !is_member_checked_) give_back(false);
    throw;
  }

  // One user's statements must all reach one server, as they would on a connection of its own: a check of the
  // server vouches for the read before it.
  void borrow() const {
    Member& member = *member_.emplace(group_->lend(cancel_));
    member.cancel.follow(cancel_);
    if (!member.connection) group_->connect(member);
    if (server_.empty()) server_ = member.server;
    if (server_ != member.server) throw Error("the database was restarted or replaced");
    if (value_bytes_ > 0) member.connection->allow_values_up_to(value_bytes_);
    is_member_checked_ = true;
  }

  void give_back(bool is_usable) const {
    if (!member_) return;
    (*member_)->cancel.follow(nullptr);
    // A connection may have noticed a cancellation after its last call.
    group_->take_back(*member_, is_usable && (cancel_ == nullptr || !cancel_->is_raised()));
    member_.reset();
    is_member_checked_ = false;
  }

  std::shared_ptr<Group> group_;
  const Wakeup* cancel_;
  std::int64_t value_bytes_ = 0;
  bool is_in_transaction_ = false;
  mutable std::optional<Group::Members::iterator> member_;
  // False while borrow() is under way. A member whose borrowing failed is closed even inside a transaction.
  mutable bool is_member_checked_ = false;
  mutable std::string server_;
};

std::unique_ptr<Connection> ConnectionPool::share(const ConnectOptions& options) {
  const std::lock_guard lock(mutex_);
  auto group = groups_[options.timeout].lock();
  if (!group) groups_[options.timeout] = group = std::make_shared<Group>(connect_, options.timeout);
  return std::make_unique<Shared>(std::move(group), options.cancel);
}

}  // namespace outferry::sql

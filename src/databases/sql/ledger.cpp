#include "databases/sql/ledger.hpp"

#include <utility>

#include "databases/sql/marked_rows.hpp"
#include "support/text.hpp"

namespace outferry::sql {
namespace {

constexpr std::size_t max_problem_bytes = 500;

[[noreturn]] void refuse_lost_lease() {
  throw LeaseLost("the lease was lost to another relay, or the database was restarted or replaced");
}

}  // namespace

SqlLedger::SqlLedger(Connection& connection, const Source& source, LeaseTerms terms)
    : connection_(connection), source_(source), terms_(std::move(terms)), parked_(connection, terms_.shard) {}

Statement SqlLedger::this_lease() const {
  return {"pipeline = ? AND shard = ?", terms_.shard.pipeline, terms_.shard.shard};
}

std::optional<Claim> SqlLedger::claim() {
  const Statement is_free("(holder IS NULL OR holder = ? OR expires_us <= {now})", terms_.holder);
  // A standby only reads, so that it locks nothing and writes no log.
  const auto look = connection_.run({"SELECT ?, -expires_us > {now} AND holder <> ? FROM {leases} WHERE ?",
                                     is_free, terms_.holder, this_lease()});
  if (look.rows.empty()) throw Error("the pipeline is no longer in the database");
  const bool is_offered = look.rows[0][1].number != 0;
  if (look.value().number == 0 || (is_offered && !terms_.takes_offers())) return std::nullopt;

  std::optional<Claim> claim;
  server_ = connection_.identify_server();
  transaction(connection_, [&] {
    const auto lease = connection_.run(
        {"SELECT epoch, revision, position, next_ordinal FROM {leases} WHERE ? AND ? {skip_locked}",
         this_lease(), is_free});
    if (lease.rows.empty()) return;
    const Row row = lease.rows[0];
    epoch_ = row[0].number;
    revision_ = row[1].number;
    auto stored = row[2].string();
    if (!source_.reads_log()) stored = connection_.leave_log(stored, Connection::Leaving::switch_to_polling);
    claim = {source_.adopt(connection_, terms_.shard, stored), row[3].number};
    renew({", holder = ?, epoch = epoch + 1, problem = ?, position = ?", terms_.holder,
           printable_ascii(terms_.problem, max_problem_bytes), claim->position});
    ++epoch_;
  });
  if (!claim) {
    connection_.evict_lease_locker(terms_.shard.pipeline, terms_.shard.shard);
    return std::nullopt;
  }
  Instant renewed_at = Clock::now();
  while (parked_.read_more_heads(claim->heads)) {
    if (Clock::now() - renewed_at < terms_.length / 4) continue;
    renewed_at = Clock::now();
    renew();
  }
  return claim;
}

// The epoch catches another relay's claim. The revision and the server catch a database that went back in
// time, where our position could lie beyond events that have yet to be written.
Statement SqlLedger::our_lease() const {
  return {"? AND epoch = ? AND revision = ? AND {server} = ?", this_lease(), epoch_, revision_, server_};
}

void SqlLedger::update_if_leading(const Statement& assignments) {
  const auto result = connection_.run({"UPDATE {leases} SET ? {stamp} WHERE ?", assignments, our_lease()});
  if (result.changed != 1) refuse_lost_lease();
}

void SqlLedger::update_lease(const Statement& assignments) {
  update_if_leading({"?, revision = revision + 1", assignments});
  ++revision_;
}

void SqlLedger::renew(const Statement& more_assignments) {
  update_lease({"expires_us = {now} + ? ?", terms_.length.count(), more_assignments});
}

void SqlLedger::record(const Commit& commit) {
  Statement progress(", next_ordinal = ?, published = published + ?", commit.next_ordinal, commit.published);
  progress.add(", problem = ?", printable_ascii(commit.problem, max_problem_bytes));
  if (commit.position) progress.add(", position = ?", *commit.position);

  std::optional<RowMarks> marks;
  if (const Marker* marker = source_.marker()) {
    marks.emplace(connection_, *marker, terms_.shard, commit);
    // A transaction of marks may be rolled back and made again, so it leaves the revision alone.
    marks->mark_delivered([&] { update_if_leading({"expires_us = {now} + ?", terms_.length.count()}); });
  }
  if (commit.parked.empty() && commit.updated.empty() && commit.revived.empty() && commit.delivered.empty() &&
      commit.discarded.empty()) {
    renew(progress);
    return;
  }
  transaction(connection_, [&] {
    renew(progress);
    parked_.insert(commit.parked);
    parked_.update(commit.updated);
    parked_.revive(commit.revived);
    parked_.remove(commit.delivered);
    parked_.remove(commit.discarded);
    if (marks) marks->set_aside_newly_parked();
  });
  if (marks) marks->note_newly_parked();
}

Orders SqlLedger::orders() {
  const auto pipeline = connection_.run(
      {"SELECT paused, EXISTS (SELECT 1 FROM {intents} WHERE ?) FROM {pipelines} WHERE name = ?",
       this_lease(), terms_.shard.pipeline});
  if (pipeline.rows.empty()) throw LeaseLost("the pipeline is no longer in the database");
  const Row row = pipeline.rows[0];
  return {row[0].number != 0, row[1].number != 0 ? parked_.intents() : std::vector<Intent>{}};
}

Load SqlLedger::load(std::span<const Lane> lanes, BatchLimits limits) {
  Load load = parked_.load(lanes, limits, terms_.max_event_bytes);
  // A database that has gone back lacks parked rows, and their keys would pass for unblocked.
  if (connection_.run({"SELECT 1 FROM {leases} WHERE ?", our_lease()}).rows.empty()) refuse_lost_lease();
  if (const Marker* marker = source_.marker()) {
    refresh_parked(connection_, *marker, terms_.shard, load, terms_.max_event_bytes);
    return load;
  }
  for (Event& event : load.batch.events) {
    Record& record = event.record;
    if (record.oversize == 0 || record.oversize > terms_.max_event_bytes) continue;
    const auto content = connection_.run(source_.select_content(record));
    if (content.rows.empty()) continue;
    const Row row = content.rows[0];
    if (!row[0].is_null) record.payload = load.batch.keep(row[0].text);
    record.headers = load.batch.keep(row[1].text);
    record.oversize = 0;
  }
  return load;
}

void SqlLedger::offer() { update_lease({"expires_us = -({now} + ?)", terms_.length.count()}); }

void SqlLedger::release() { update_lease("holder = NULL, expires_us = 0"); }

}  // namespace outferry::sql

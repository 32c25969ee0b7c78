#include "databases/postgres/cdc/stream.hpp"

#include <algorithm>
#include <utility>

#include "support/log.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace outferry::postgres::cdc {
namespace {

using namespace std::chrono_literals;

constexpr Duration report_interval = 200ms;
constexpr Duration silence_before_asking = 1s;
constexpr Duration goodbye_timeout = 200ms;
constexpr Duration slot_creation_timeout = 1h;
constexpr Duration longest_decoding = 6h;
constexpr Duration silence_after_decoding = 1s;
constexpr int failover_slots_since = 170000;

// Keeps the warning of a missing publication as a fatal error. PostgreSQL 18 only warns, and then leaves the
// rows out.
void receive_notice(void* fatal_notice, const PGresult* notice) {
  const char* state = PQresultErrorField(notice, PG_DIAG_SQLSTATE);
  const auto text = trim(PQresultErrorMessage(notice));
  if (state != nullptr && std::string_view(state) == "55000") *static_cast<std::string*>(fatal_notice) = text;
  log::debug("postgres: {}", text);
}

}  // namespace

Stream::Stream(const Address& address, const ConnectOptions& options)
    : options_(options), socket_(address, options.cancel, {{"replication", "database"}}) {
  PQsetNoticeReceiver(socket_.get(), receive_notice, &fatal_notice_);
  std::string script =
      R"(
      SET statement_timeout = 0; SET lock_timeout = 0; SET idle_session_timeout = 0;
      SET idle_in_transaction_session_timeout = 0; )";
  for (const ServerSettings& settings : {pinned_formats(), zone_of_log}) {
    for (const auto& [name, value] : settings) script += fmt::format("SET {} = '{}'; ", name, value);
  }
  if (PQserverVersion(socket_.get()) >= transaction_timeout_since) script += "SET transaction_timeout = 0; ";
  // wal_sender_timeout is capped at our timeout. The server drops a frozen relay within that time, and sends
  // something twice as often, however busy it is.
  script += fmt::format(
      R"(
      SELECT set_config(name, least(nullif(setting::bigint, 0), {})::text, false) FROM pg_settings
      WHERE name = 'wal_sender_timeout')",
      options.timeout / 1ms);
  command(script, options_.timeout);
}

Stream::~Stream() {
  try {
    if (streaming_) say_goodbye();
  } catch (const std::exception& error) {
    log::debug("closing the replication connection: {}", error.what());
  }
}

// Sends a last report and reads the stream to its end. Closing a socket with unread data resets it, and the
// server might then never read the report.
void Stream::say_goodbye() {
  report();
  socket_.require(PQputCopyEnd(socket_.get(), nullptr) >= 0);
  socket_.ignore_cancellation();
  for (const Instant deadline = Clock::now() + goodbye_timeout; Clock::now() < deadline;) {
    char* data = nullptr;
    const int size = PQgetCopyData(socket_.get(), &data, 1);
    frame_.reset(data);
    if (size < 0) return;
    if (size == 0) socket_.wait_and_read(deadline);
  }
}

PgResult Stream::command(const std::string& text, Duration timeout, const std::function<void()>& waiting) {
  const Instant deadline = Clock::now() + timeout;
  socket_.require(PQsendQuery(socket_.get(), text.c_str()));
  PgResult last;
  while (!last || PQresultStatus(last.get()) != PGRES_COPY_BOTH) {
    while (PQisBusy(socket_.get()) != 0) {
      if (socket_.wait_and_read(std::min<Instant>(deadline, Clock::now() + 2s))) continue;
      if (Clock::now() >= deadline)
        throw Timeout("{} gave no answer within {}", socket_.description(), format_duration(timeout));
      waiting();
    }
    PgResult result(PQgetResult(socket_.get()));
    if (!result) break;
    throw_if_failed(result.get(), socket_.get(), socket_.description());
    last = std::move(result);
  }
  return last;
}

Stream::NewSlot Stream::create_slot(const std::string& name, bool is_temporary,
                                    const std::function<void()>& waiting) {
  const bool fails_over = !is_temporary && PQserverVersion(socket_.get()) >= failover_slots_since;
  const auto created = command(fmt::format("CREATE_REPLICATION_SLOT {} {} LOGICAL pgoutput {}",
                                           enclosed(name, '"'), is_temporary ? "TEMPORARY" : "",
                                           fails_over ? "(SNAPSHOT 'export', FAILOVER)" : "EXPORT_SNAPSHOT"),
                               slot_creation_timeout, waiting);
  const auto start = parse_lsn(field(created, "consistent_point"));
  if (!start) throw Error("{} did not say where the new slot starts", socket_.description());
  return {*start, std::string(field(created, "snapshot_name"))};
}

// Any replication command releases the snapshot.
void Stream::release_snapshot() { command("IDENTIFY_SYSTEM", options_.timeout); }

void Stream::drop_slot(const std::string& name) {
  command("DROP_REPLICATION_SLOT " + enclosed(name, '"'), options_.timeout);
}

void Stream::start(const std::string& slot, const std::string& publication, Lsn from, bool binary) {
  // Failover is turned on at each start, for a slot that another program made or that came through an
  // upgrade.
  if (PQserverVersion(socket_.get()) >= failover_slots_since) {
    command(fmt::format("ALTER_REPLICATION_SLOT {} (FAILOVER)", enclosed(slot, '"')), options_.timeout);
  }
  command(
      fmt::format(R"(START_REPLICATION SLOT {} LOGICAL {}
      (proto_version '1', publication_names {}, messages 'true', binary '{}'))",
                  enclosed(slot, '"'), format_lsn(from), enclosed(enclosed(publication, '"'), '\''), binary),
      options_.timeout);
  streaming_ = true;
  heard_at_ = Clock::now();
}

std::optional<std::string_view> Stream::next() {
  char* data = nullptr;
  int size = PQgetCopyData(socket_.get(), &data, 1);
  // The socket is read only when no whole frame is left, which bounds libpq's buffer.
  if (size == 0) {
    const Instant now = Clock::now();
    if (std::exchange(heard_, false)) heard_at_ = now;
    if (now - reported_at_ >= report_interval) report(now - heard_at_ >= silence_before_asking);
    socket_.require(PQconsumeInput(socket_.get()));
    size = PQgetCopyData(socket_.get(), &data, 1);
  }
  frame_.reset(data);
  if (!fatal_notice_.empty()) throw Error("{}: {}", socket_.description(), fatal_notice_);
  if (size == 0) return std::nullopt;
  if (size > 0) {
    heard_ = true;
    return std::string_view(data, size);
  }
  streaming_ = false;
  socket_.require(size == -1);
  if (PQisBusy(socket_.get()) == 0) {
    const PgResult result(PQgetResult(socket_.get()));
    if (result) throw_if_failed(result.get(), socket_.get(), socket_.description());
  }
  throw Error("{} ended the replication stream", socket_.description());
}

// Silence is tolerated while the server is decoding. It sends no keepalive during some transactions, such as
// a large table's rewrite, and a new connection would start on the same one again and never get past it.
void Stream::wait(Instant deadline, const std::function<bool()>& is_busy) {
  if (socket_.wait(std::min<Instant>(deadline, reported_at_ + report_interval))) heard_ = true;
  const Instant now = Clock::now();
  if (heard_ || now - heard_at_ <= options_.timeout / 2) return;
  if (now - heard_at_ < longest_decoding && is_busy()) busy_at_ = now;
  if (now - heard_at_ <= options_.timeout || now - busy_at_ <= silence_after_decoding) return;
  throw Timeout("{} has sent nothing on the replication connection for {}", socket_.description(),
                format_duration(options_.timeout));
}

// Reports are sent unasked, because the server's requests for a reply are stuck behind unread data.
void Stream::rest() {
  heard_ = true;
  if (streaming_ && Clock::now() - reported_at_ >= report_interval) report();
}

void Stream::report(bool wants_reply) {
  const auto message = encode_feedback(confirmed_, wants_reply);
  socket_.require(PQputCopyData(socket_.get(), message.data(), static_cast<int>(message.size())) >= 0);
  socket_.flush();
  reported_at_ = Clock::now();
}

}  // namespace outferry::postgres::cdc

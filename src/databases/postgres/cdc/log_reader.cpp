#include "databases/postgres/cdc/log_reader.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "databases/postgres/common/snapshot.hpp"
#include "sources/sql/polling.hpp"
#include "support/log.hpp"

namespace outferry::postgres::cdc {
namespace {

using namespace std::chrono_literals;

constexpr Duration idle_interval = 200ms;
constexpr Duration sample_interval = 1s;
constexpr Duration upkeep_interval = 1s;
constexpr Duration warning_interval = 1min;
constexpr Duration shortest_pause = 50us;
constexpr Duration longest_pause = 100ms;
constexpr int max_frames_at_once = 50'000;
// After a read of `busy_events` events, the reader sleeps for `busy_nap`, so that the server can write
// without waking it for each row.
constexpr std::size_t busy_events = 16;
constexpr Duration busy_nap = 2ms;

// Whether the snapshot sees all these transactions as finished. Ids are compared by their low 32 bits, which
// is all that the stream carries.
bool have_all_finished(const std::vector<std::uint32_t>& transactions, const Snapshot& snapshot) {
  const auto next = static_cast<std::uint32_t>(snapshot.next);
  const std::vector<std::uint32_t> running(snapshot.running.begin(), snapshot.running.end());
  return std::ranges::all_of(transactions, [&](std::uint32_t id) {
    return static_cast<std::int32_t>(id - next) < 0 && std::ranges::find(running, id) == running.end();
  });
}

}  // namespace

LogReader::LogReader(const Address& address, ReaderStart start, const SlotSettings& settings,
                     const MakeCapture& make_capture)
    : start_(std::move(start)),
      connection_(address, start_.connect),
      capture_(make_capture(connection_)),
      slot_manager_(settings, connection_, *capture_, start_.shard),
      stream_(address, start_.connect) {
  sql::require_server(connection_, start_.server);
  acknowledged_ = passed_on_ = slot_manager_.establish(address, start_, stream_);
  stream_.confirm(passed_on_.lsn);
  at_start_ = take_sample();
  // This write makes the server flush its log as far as the sample. Only flushed log is streamed.
  sql::touch_lease(connection_, start_.shard);
}

Sample LogReader::take_sample() {
  Sample sample = capture_->sample();
  sample.lsn = connection_.select_number("SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint");
  sample_at_ = Clock::now() + sample_interval;
  return sample;
}

void LogReader::start_stream() {
  stream_.start(passed_on_.slot, slot_manager_.publication().name, passed_on_.lsn, capture_->is_managed());
  // The slot is checked again now that the stream holds it and nobody else can move it. If it had moved
  // beyond the position, the server would have started from there without an error.
  slot_manager_.require_unbroken(passed_on_);
  const auto table = connection_.select_number({"SELECT to_regclass(?)::oid::bigint", capture_->table()});
  assembler_.emplace(*capture_, static_cast<std::uint32_t>(table), passed_on_, start_.shard.pipeline,
                     Erasures(connection_, passed_on_.lsn));
  assembler_->expect(at_start_);
}

Batch LogReader::empty_batch() const {
  Batch batch;
  batch.position_after = [text = passed_on_.text()](const Batch& /*batch*/, std::size_t /*done*/) {
    return text;
  };
  return batch;
}

Batch LogReader::read_handover() {
  Batch batch = capture_->read_handover(start_, limits_, passed_on_);
  pause_ = batch.more ? 0ms : longest_pause;
  return batch.more ? std::move(batch) : empty_batch();
}

Batch LogReader::read(BatchLimits limits) {
  limits_ = limits;
  do_upkeep();
  if (passed_on_.handover != LogPosition::none) return read_handover();
  if (!assembler_) start_stream();
  if (Clock::now() >= sample_at_) assembler_->expect(take_sample());

  // No frames are taken while the batch waits to become visible. Under load the newest commit is often not
  // visible yet, so taking more would prolong the wait each time.
  const bool has_more = awaits_visibility_ || receive();
  awaits_visibility_ = assembler_->position() != passed_on_ && !may_pass_on();
  if (awaits_visibility_) {
    pause_ = std::clamp(pause_ * 2, shortest_pause, longest_pause);
    return empty_batch();
  }
  pause_ = 0ms;
  passed_on_ = assembler_->position();
  Batch batch = assembler_->take();
  capture_->complete(batch);
  batch.more = has_more;
  batch.covers_start = has_covered_start_ = passed_on_.lsn >= at_start_.lsn;
  events_just_read_ = batch.events.size();
  return batch;
}

bool LogReader::is_full() const {
  return assembler_->batch().events.size() >= limits_.events || assembler_->batch().bytes >= limits_.bytes;
}

// Takes the frames that have arrived. Returns whether it stopped before the last.
bool LogReader::receive() {
  for (int frames = 0; frames < max_frames_at_once && !is_full(); ++frames) {
    const auto bytes = stream_.next();
    if (!bytes) return false;
    const Frame frame = decoder_.decode(*bytes);
    const auto* keepalive = std::get_if<Keepalive>(&frame);
    if (keepalive != nullptr && keepalive->wants_reply) stream_.report();
    assembler_->add(frame);
  }
  return true;
}

// Whether the batch may be returned: all its transactions must be visible. A commit is in the log before a
// synchronous standby has it, and until it is visible a failover can undo it, and a consumer finds none of
// its rows. Throws if the publication has changed, because a table that has left the publication looks idle,
// and the position must not move on.
bool LogReader::may_pass_on() {
  const auto seen =
      connection_.run_prepared({"SELECT (?) AS publication, pg_current_snapshot()::text AS snapshot",
                                slot_manager_.publication().fingerprint()});
  if (field(seen, "publication") != passed_on_.publication) {
    throw Error("publication {} was dropped, recreated or altered", slot_manager_.publication().name);
  }
  const auto snapshot = Snapshot::from_server(field(seen, "snapshot"));
  if (!have_all_finished(assembler_->transactions(), snapshot)) return false;
  if (!assembler_->batch().events.empty() && !passed_on_.rows_vanish && Clock::now() >= look_for_row_at_) {
    look_for_row_at_ = Clock::now() + sample_interval;
    if (capture_->last_row_is_gone()) assembler_->note_vanished_row();
  }
  return true;
}

// Keepalives are consumed while waiting, so that they do not each cost a batch: every commit on the server
// brings one.
void LogReader::wait() {
  if (pause_ > 0ms) {
    std::this_thread::sleep_for(pause_);
    stream_.rest();
    return;
  }
  if (events_just_read_ >= busy_events) std::this_thread::sleep_for(busy_nap);
  const Instant deadline = Clock::now() + idle_interval;
  const auto has_news = [&] {
    return !assembler_->batch().events.empty() ||
           (!has_covered_start_ && assembler_->position().lsn >= at_start_.lsn);
  };
  const auto is_busy = [&] { return is_decoding(connection_, slot_manager_.slot()); };
  while (!receive() && !has_news() && Clock::now() < deadline) stream_.wait(deadline, is_busy);
}

void LogReader::rest() {
  stream_.rest();
  do_upkeep();
}

void LogReader::do_upkeep() {
  const Instant now = Clock::now();
  if (now < upkeep_at_) return;
  upkeep_at_ = now + upkeep_interval;
  std::unique_lock lock(mutex_);
  const LogPosition acknowledged = acknowledged_;
  lock.unlock();
  capture_->release(acknowledged);

  // The slot is checked here too, because a reader with no room for events would not see its stream end.
  const auto slot = find_slot(connection_, slot_manager_.slot());
  if (!slot || slot->is_lost) throw Error("slot {} was dropped or invalidated", slot_manager_.slot());
  if (const auto danger = find_slot_danger(slot_manager_.slot(), *slot); danger && now >= warn_at_) {
    warn_at_ = now + warning_interval;
    log::write(log::Level::warn, *danger, start_.shard.pipeline);
  }
}

void LogReader::acknowledge(const std::string& position) {
  const std::lock_guard lock(mutex_);
  acknowledged_ = LogPosition::parse(position).value_or(acknowledged_);
  stream_.confirm(acknowledged_.lsn);
}

}  // namespace outferry::postgres::cdc

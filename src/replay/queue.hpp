#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "databases/sql/connection.hpp"
#include "replay/request.hpp"

// Replays as the database keeps them. Each has a lease of its own, so it is resumed, fenced and parked
// like a shard.
namespace outferry::replay {

// Stored as numbers. A finished replay has delivered each event or left it dead, or held behind a dead one.
enum class State : std::uint8_t { unfinished, finished, cancelled };

constexpr std::int64_t shard_of(std::int64_t replay_number) { return -replay_number; }

struct Replay {
  std::string pipeline;
  std::int64_t number;
  Request request;
  std::int64_t total;
  Timestamp queued_at;
  State state;
  std::string last_error;
  Progress progress;
  bool is_led;
  // Its stored request or position cannot be read. It then asks for every event, which holds them all back
  // from pruning, and must not be served. `last_error` says so.
  bool is_damaged = false;

  std::string_view state_name() const;
  // A condition on the table it reads, for the rows that it has no more use for.
  sql::Statement passed() const;
};

// Returns its number. From its commit on, pruning spares the rows that it covers.
std::int64_t queue_replay(sql::Connection& connection, const std::string& pipeline, const Request& request,
                          std::int64_t total);
void set_total(sql::Connection& connection, const Replay& replay, std::int64_t total);

std::vector<Replay> list_replays(sql::Connection& connection, const std::string& pipeline);
// Throws ConfigError if there is no such replay.
Replay read_replay(sql::Connection& connection, const std::string& pipeline, std::int64_t number);
std::int64_t count_parked(sql::Connection& connection, const Replay& replay);

// The oldest replays that have work for a relay: events to send, or parked ones to retry or discard.
std::vector<std::int64_t> due_replays(sql::Connection& connection, const std::string& pipeline,
                                      std::int64_t limit);

// Leaves a cancelled replay as it is.
void set_state(sql::Connection& connection, const Replay& replay, State state, const std::string& error = {});

// Stops it and drops its parked events.
void cancel_replay(sql::Connection& connection, const Replay& replay);

}  // namespace outferry::replay

#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "databases/database.hpp"

// A database with no SQL in it. It shows that the runtime needs nothing but the interfaces.
namespace outferry::memory {

struct StoredEvent {
  std::string id;
  std::string key;
};

struct ParkedRow {
  Parked state;
  StoredEvent event;
};

// A pipeline of one shard.
struct PipelineState {
  bool paused = false;
  ShardState shard{.position = ""};
  Ordinal next_ordinal = 1;
  std::map<Ordinal, ParkedRow> parked;
  std::map<Ordinal, Intent::Action> intents;
  SinkRecord sink;
};

// What all sessions share. Hold the mutex to use the events or the pipelines.
struct Data {
  std::mutex mutex;
  std::vector<StoredEvent> events;
  std::map<std::string, PipelineState> pipelines;

  std::atomic<bool> is_down = false;    // connecting fails
  std::atomic<bool> is_frozen = false;  // commits wait
  std::atomic<int> connects = 0;
};

// The data must outlive the database.
std::unique_ptr<Database> make_database(Data& data);

}  // namespace outferry::memory

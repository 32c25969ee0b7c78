#pragma once

#include <cassert>
#include <cstdint>
#include <memory>
#include <string>

#include "core/event.hpp"
#include "core/failure_classifier.hpp"
#include "core/lane.hpp"
#include "core/ledger.hpp"

namespace outferry {

struct Queue;
struct LoadedGroup;
struct Send;

// The core's state for one event in memory.
struct Entry {
  enum class State : std::uint8_t { queued, in_flight, done, parked };

  // An entry's failures and its parked row. Allocated once the event has failed or is to be parked.
  struct Trouble {
    enum class Verdict : std::uint8_t { none, retry, dead };
    Verdict verdict = Verdict::none;  // of the last try, until its queue has acted on it
    Duration pause{0};                // before the retry
    Tries tries;
    Parked row;
  };

  const Event* event = nullptr;
  Ordinal ordinal = 0;
  Queue* queue = nullptr;
  Entry* previous = nullptr;
  Entry* next = nullptr;
  LoadedGroup* reloaded = nullptr;  // set if it came from the parked table
  Send* send = nullptr;             // set while in flight
  std::unique_ptr<Trouble> trouble;
  State state = State::queued;

  bool is_settled() const { return state == State::done || state == State::parked; }
  Trouble::Verdict verdict() const { return trouble ? trouble->verdict : Trouble::Verdict::none; }
  const Tries* tries() const { return trouble ? &trouble->tries : nullptr; }
  Trouble& troubled() {
    if (!trouble) trouble = std::make_unique<Trouble>();
    return *trouble;
  }
};

// The unsettled entries of one lane, in order.
struct Queue {
  Lane lane = 0;
  Queue* next_in_bucket = nullptr;
  Entry* head = nullptr;
  Entry* tail = nullptr;
  Entry* unsent = nullptr;  // the next to send
  std::uint32_t in_flight = 0;
  // The most events in the next run. A failure makes it one, and each delivered run doubles it.
  std::uint16_t run_limit = UINT16_MAX;
  bool refused = false;  // a send was not delivered, so sending stops until all the lane's sends are reported
  bool suspended = false;  // waiting for a quick retry, or for parked rows that go first
  bool ready = false;      // in the relay's ready heap

  // Inserts before `place`, or at the end if that is null.
  void insert(Entry& entry, Entry* place) {
    entry.queue = this;
    entry.next = place;
    entry.previous = place != nullptr ? place->previous : tail;
    (entry.previous != nullptr ? entry.previous->next : head) = &entry;
    (place != nullptr ? place->previous : tail) = &entry;
    if (unsent == place) unsent = &entry;
  }

  void remove(Entry& entry) {
    assert(entry.queue == this);
    (entry.previous != nullptr ? entry.previous->next : head) = entry.next;
    (entry.next != nullptr ? entry.next->previous : tail) = entry.previous;
    if (unsent == &entry) unsent = entry.next;
    entry.queue = nullptr;
  }
};

}  // namespace outferry

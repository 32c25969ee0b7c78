#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/time.hpp"
#include "support/error.hpp"

namespace outferry {

// Something that an operator did. It never holds a payload.
struct Action {
  std::string request;  // unique; the caller's own, or random
  Timestamp at;
  std::string who;
  std::string name;       // such as "retry"
  std::string pipelines;  // between commas
  std::string selection;  // which events, in words
  std::int64_t events = 0;
  // If false, the action is under way or was cut short, and `events` is the most that it took.
  bool is_finished = false;
};

// An action no longer fits what is stored, and has changed nothing. Its connection stays usable.
class ActionRefused : public Error {
 public:
  using Error::Error;
};

// The record of the latest actions. It needs a part of the schema, and grants, that a database set up for
// release 0.1.0 lacks.
class Actions {
 public:
  static constexpr std::int64_t max_kept = 10'000;

  virtual ~Actions() = default;

  // Why find() and list() cannot be called, with the fix. Empty if they can.
  virtual std::optional<std::string> why_unreadable() = 0;
  // Why begin(), finish() and withdraw() cannot be called, with the fix. Empty if they can.
  virtual std::optional<std::string> why_unwritable() = 0;

  // Records the action as unfinished, at the database's time. Returns false if its request is already
  // recorded.
  virtual bool begin(const Action& action) = 0;
  virtual void finish(const std::string& request, std::int64_t events) = 0;
  // Forgets an action that was refused, so that a repeat of its request does not pass for done.
  virtual void withdraw(const std::string& request) = 0;

  virtual std::optional<Action> find(const std::string& request) = 0;
  // Every action that is kept, newest first.
  virtual std::vector<Action> list() = 0;
};

}  // namespace outferry

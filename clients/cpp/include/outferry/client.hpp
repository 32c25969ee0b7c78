#pragma once

// Write outbox events, and handle each of them once, in a transaction that you own. Nothing here opens a
// connection, commits, or rolls back more than its own savepoint.
//
// Include the header for your library instead of this one: libpq.hpp, pqxx.hpp, sqlite.hpp or mariadb.hpp.

#include <chrono>
#include <concepts>
#include <span>
#include <type_traits>
#include <utility>

#include "outferry/detail/inbox.hpp"
#include "outferry/detail/outbox.hpp"
#include "outferry/detail/scheduled.hpp"
#include "outferry/model.hpp"

namespace outferry {

namespace detail {
template <typename T>
using DriverOf = typename DriverFor<std::decay_t<T>>::type;
}

// A PGconn*, an sqlite3*, a MYSQL* or a libpqxx transaction. A pool or a pqxx::connection is none.
template <typename T>
concept Transaction = requires {
  typename detail::DriverOf<T>;
};

// Writes the events in order and returns their ids. If one is invalid, none is written.
template <Transaction T>
std::vector<std::string> publish_batch(T&& transaction, std::span<const Event> events) {
  detail::DriverOf<T> driver(transaction);
  return detail::write_events(driver, events);
}

// Writes the event in one round trip and returns its id.
template <Transaction T>
std::string publish(T&& transaction, const Event& event) {
  return std::move(publish_batch(transaction, {&event, 1}).front());
}

// Writes an event that is sent no earlier than the instant, and returns its id.
template <Transaction T, typename Duration>
std::string schedule(T&& transaction, const Event& event, std::chrono::sys_time<Duration> at) {
  detail::DriverOf<T> driver(transaction);
  return detail::schedule_event(driver, event, detail::due_time(driver.dialect(), at));
}

// Writes an event that is sent once the delay has passed, and returns its id. The delay counts from this
// call, by the database's clock. A negative one counts as zero.
template <Transaction T, typename Rep, typename Period>
std::string schedule(T&& transaction, const Event& event, std::chrono::duration<Rep, Period> after) {
  detail::DriverOf<T> driver(transaction);
  return detail::schedule_event(driver, event, detail::due_time(driver.dialect(), after));
}

// Removes a scheduled event. True means that it is never sent, once this transaction commits. False means
// that none waits under the id: it has entered the outbox, was cancelled, or never existed.
template <Transaction T>
bool cancel(T&& transaction, const std::string& id) {
  detail::DriverOf<T> driver(transaction);
  return detail::cancel_event(driver, id);
}

// True the first time only. A racing duplicate waits for this transaction to end.
template <Transaction T>
[[nodiscard]] bool inbox_claim(T&& transaction, const std::string& consumer, const std::string& id) {
  detail::DriverOf<T> driver(transaction);
  return detail::Inbox(driver, consumer).claim(id);
}

struct HandleOptions {
  // The `version` header must be the key's next: an older one is stale, and a later one throws VersionGap.
  bool versioned = false;
};

// Runs the handler unless the consumer has had this message. Acknowledge it only after you commit.
// An exception undoes the claim and the handler's writes.
template <Transaction T, std::invocable Handler>
Outcome handle_once(T&& transaction, const std::string& consumer, const Message& message, Handler&& handler,
                    HandleOptions options = {}) {
  static_assert(std::is_void_v<std::invoke_result_t<Handler>>, "a handler reports failure by throwing");
  detail::DriverOf<T> driver(transaction);
  detail::Savepoint savepoint(driver);
  const Outcome outcome = detail::Inbox(driver, consumer).admit(message, options.versioned);
  if (outcome == Outcome::handled) {
    const detail::Continuing trace(message);
    std::forward<Handler>(handler)();
  }
  savepoint.release();
  return outcome;
}

// Records a message that you have set aside as handled, and raises its key's version to the message's.
// The key's next version is then accepted, and every earlier one is stale.
template <Transaction T>
void skip(T&& transaction, const std::string& consumer, const Message& message) {
  detail::DriverOf<T> driver(transaction);
  detail::Inbox(driver, consumer).skip(message);
}

// Names the function that adds the current trace to headers. Call it before other threads publish.
inline void set_trace_injector(std::function<void(Headers&)> injector) {
  detail::trace_injector = std::move(injector);
}

}  // namespace outferry

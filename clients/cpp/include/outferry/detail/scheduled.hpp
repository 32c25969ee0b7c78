#pragma once

#include "outferry/detail/due.hpp"
#include "outferry/detail/outbox.hpp"
#include "outferry/detail/snapshot.hpp"

namespace outferry::detail {

inline std::string schedule_event(Driver& driver, const Event& event, const DueTime& due) {
  if (event.serialize) {
    throw InvalidEvent("a scheduled event cannot have serialize; it joins its key's order when it is due");
  }
  std::string id = id_of(event);
  const auto headers = headers_json(event);
  Parameters parameters = values_of(event, id, headers);
  parameters.insert(parameters.begin(), Parameter{due.value});
  driver.execute(driver.dialect() == Dialect::postgresql
                     ? "SELECT outferry.schedule(" + due.sql + ", " + event_arguments + ')'
                     : std::string("INSERT INTO outferry_scheduled (due_at, ") + event_columns +
                           ") VALUES (" + due.sql + ", " + event_placeholders + ')',
                 parameters);
  return id;
}

inline bool cancel_event(Driver& driver, const std::string& id) {
  const Parameters parameters{required("id", id)};
  if (driver.dialect() == Dialect::postgresql) {
    return driver.execute("SELECT outferry.cancel(?::text)", parameters).value == "t";
  }
  const auto sql = latest_rows_prefix(driver) + "DELETE FROM outferry_scheduled WHERE id = ?";
  return driver.execute(sql, parameters).changed > 0;
}

}  // namespace outferry::detail

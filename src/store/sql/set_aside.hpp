#pragma once

#include <string>

#include "sql/connection.hpp"

// A row of a user's table stays unpublished while its event is parked, and for good once the event is
// discarded. Such a row is "set aside": the store lists it, so that the reader does not send it again.
namespace outferry::sql {

// The conditions below take an expression for a row's id. Each is a subquery for one row rather than a join,
// whose plan would depend on statistics that parking makes stale.
inline Statement is_set_aside(const std::string& pipeline, const Raw& row_id) {
  return {"(SELECT 1 FROM {set_aside} s WHERE s.pipeline = ? AND s.row_id = ?) IS NOT NULL", pipeline,
          row_id};
}

// The opposite of is_set_aside(). Computes no row's id while the pipeline has set nothing aside.
inline Statement is_not_set_aside(const std::string& pipeline, const Raw& row_id) {
  return {R"((NOT EXISTS (SELECT 1 FROM {set_aside} s WHERE s.pipeline = ?)
              OR (SELECT 1 FROM {set_aside} s WHERE s.pipeline = ? AND s.row_id = ?) IS NULL))",
          pipeline, pipeline, row_id};
}

// Throws if this connection could not set rows aside. Changes nothing.
inline void require_set_aside_privileges(Connection& connection) {
  connection.run("EXPLAIN DELETE FROM {set_aside} WHERE 1 = 0");
  connection.run("EXPLAIN INSERT INTO {set_aside} (pipeline, row_id) VALUES ('', '') {or_nothing}");
}

}  // namespace outferry::sql

#pragma once

#include <string>

#include "sources/table/row_mapper.hpp"

namespace outferry::debezium {

// Appends the JSON that Kafka Connect makes of the value that Debezium reads from this column.
void append_connect_json(std::string& out, const table::Column& column, table::Value value);

}  // namespace outferry::debezium

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <map>
#include "databases/postgres/common/lsn.hpp"

// PostgreSQL's logical replication messages, protocol version 1. No I/O. Views point into the input.
namespace outferry::postgres::cdc {

using Value = std::optional<std::string_view>;

struct Keepalive {
  Lsn sent;  // all the log before this LSN has been decoded and sent
  bool wants_reply;
};

struct Begin {
  Lsn commit;                 // where the commit record starts
  std::int64_t committed_at;  // microseconds since 2000
  std::uint32_t xid;
};

struct End {
  Lsn after_commit;
};

// A column's type when its rows were written. The catalog may have lost the type since.
struct LoggedType {
  std::uint32_t oid;
  std::string base_name;  // set for a domain over a built-in type
};

struct Relation {
  std::uint32_t oid;
  std::string_view schema;
  std::string_view name;
  std::vector<std::string_view> columns;
  std::vector<LoggedType> types;  // of those columns
};

struct Insert {
  std::uint32_t relation;
  std::span<const Value> values;
};

struct LogicalMessage {
  bool is_transactional;
  Lsn lsn;
  std::string_view prefix;
  std::string_view content;
};

// An update, a deletion, a truncation, a type or an origin. None of them is an event.
struct Ignored {};

using Frame = std::variant<Keepalive, Begin, End, Relation, Insert, LogicalMessage, Ignored>;

// Decodes frames, and throws Error for one that is truncated, overlong or unknown. The values of a row are
// valid until the next call.
class Decoder {
 public:
  Frame decode(std::string_view copy_data);

  // Decodes a row in the protocol's TupleData form, which outferry.emit() uses too.
  std::span<const Value> decode_row(std::string_view bytes);

 private:
  std::vector<Value> values_;
  std::map<std::uint32_t, std::string> base_names_;  // see LoggedType
};

// Encodes a standby status update.
std::string encode_feedback(Lsn confirmed, bool wants_reply);

}  // namespace outferry::postgres::cdc

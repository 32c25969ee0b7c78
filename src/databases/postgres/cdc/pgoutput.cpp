#include "databases/postgres/cdc/pgoutput.hpp"

#include "support/error.hpp"

namespace outferry::postgres::cdc {
namespace {

class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(std::size_t count) {
    if (count > rest_.size()) throw Error("a replication message is truncated");
    const auto taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <typename Number>
  Number number() {
    std::uint64_t value = 0;
    for (const char byte : bytes(sizeof(Number))) value = value << 8 | static_cast<unsigned char>(byte);
    return static_cast<Number>(value);
  }

  char tag() { return bytes(1)[0]; }
  std::string_view counted() { return bytes(number<std::uint32_t>()); }

  std::string_view terminated() {
    const auto text = bytes(rest_.find('\0'));
    bytes(1);
    return text;
  }

  void finish() const {
    if (!rest_.empty()) throw Error("a replication message has {} bytes too many", rest_.size());
  }

 private:
  std::string_view rest_;
};

[[noreturn]] void refuse(const char* what, char tag) {
  throw Error("a replication message has the unknown {} 0x{:02x}", what, static_cast<unsigned char>(tag));
}

// Reads a row's values. `may_omit` is for updates, which leave out a large value that did not change. In any
// other row an omitted value is an error, since null would be a wrong guess.
void read_row(Input& input, std::vector<Value>& values, bool may_omit) {
  values.clear();
  for (auto count = input.number<std::uint16_t>(); count > 0; --count) {
    const char kind = input.tag();
    if (kind == 't' || kind == 'b') {
      values.emplace_back(input.counted());
    } else if (kind == 'n' || (kind == 'u' && may_omit)) {
      values.emplace_back();
    } else {
      refuse("column kind", kind);
    }
  }
}

using BaseNames = std::map<std::uint32_t, std::string>;

Relation read_relation(Input& input, const BaseNames& base_names) {
  Relation relation{input.number<std::uint32_t>(), input.terminated(), input.terminated()};
  input.bytes(1);  // the replica identity
  for (auto count = input.number<std::uint16_t>(); count > 0; --count) {
    input.bytes(1);  // flags
    relation.columns.push_back(input.terminated());
    const auto type = input.number<std::uint32_t>();
    relation.types.push_back({type, base_names.contains(type) ? base_names.at(type) : ""});
    input.bytes(4);  // the type's modifier
  }
  return relation;
}

Frame read_row_change(Input& input, char operation, std::vector<Value>& values) {
  const auto relation = input.number<std::uint32_t>();
  char part = input.tag();
  if (operation != 'I' && (part == 'K' || part == 'O')) {
    read_row(input, values, true);
    if (operation == 'D') return Ignored{};
    part = input.tag();
  }
  if (part != 'N' || operation == 'D') refuse("row kind", part);
  read_row(input, values, operation == 'U');
  if (operation == 'U') return Ignored{};
  return Insert{relation, values};
}

// A type is announced by the name of its base type, whose schema is left empty if it is built in.
void read_type(Input& input, BaseNames& base_names) {
  const auto oid = input.number<std::uint32_t>();
  const bool is_built_in = input.terminated().empty();
  const auto name = input.terminated();
  base_names[oid] = is_built_in ? name : "";
}

Frame read_change(Input& input, std::vector<Value>& values, BaseNames& base_names) {
  switch (const char type = input.tag()) {
    case 'B':
      return Begin{input.number<Lsn>(), input.number<std::int64_t>(), input.number<std::uint32_t>()};
    case 'C': {
      input.bytes(9);  // flags, and what Begin said
      const End end{input.number<Lsn>()};
      input.bytes(8);
      return end;
    }
    case 'R':
      return read_relation(input, base_names);
    case 'I':
    case 'U':
    case 'D':
      return read_row_change(input, type, values);
    case 'M':
      return LogicalMessage{(input.tag() & 1) != 0, input.number<Lsn>(), input.terminated(), input.counted()};
    case 'T':
      input.bytes(1 + std::size_t{4} * input.number<std::uint32_t>());
      return Ignored{};
    case 'Y':
      read_type(input, base_names);
      return Ignored{};
    case 'O':
      input.bytes(8);
      input.terminated();
      return Ignored{};
    default:
      refuse("type", type);
  }
}

Frame read_frame(Input& input, std::vector<Value>& values, BaseNames& base_names) {
  const char type = input.tag();
  if (type == 'k') {
    const auto sent = input.number<Lsn>();
    input.bytes(8);
    return Keepalive{sent, input.tag() != 0};
  }
  if (type != 'w') refuse("frame type", type);
  // The header's two LSNs and its time are skipped. The LSNs are those at which rows were written, so they go
  // back and forth.
  input.bytes(24);
  return read_change(input, values, base_names);
}

}  // namespace

Frame Decoder::decode(std::string_view copy_data) {
  Input input(copy_data);
  Frame frame = read_frame(input, values_, base_names_);
  input.finish();
  return frame;
}

std::span<const Value> Decoder::decode_row(std::string_view bytes) {
  Input input(bytes);
  read_row(input, values_, false);
  input.finish();
  return values_;
}

std::string encode_feedback(Lsn confirmed, bool wants_reply) {
  std::string message = "r";
  // Written, flushed, applied, and the client's clock, which the server only displays.
  for (const Lsn field : {confirmed, confirmed, confirmed, Lsn{0}}) {
    for (int shift = 56; shift >= 0; shift -= 8) message += static_cast<char>(field >> shift);
  }
  return message + static_cast<char>(wants_reply);
}

}  // namespace outferry::postgres::cdc

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

// Reads a database's address in the syntaxes that applications keep it in. No error from here quotes a value.
namespace outferry::dsn {

enum class Syntax : std::uint8_t {
  url,       // scheme[+driver]://user:password@host:port/database?name=value
  jdbc,      // jdbc:scheme://host:port/database?name=value
  go,        // user:password@tcp(host:port)/database?name=value
  keywords,  // name=value name='a value'
  ado,       // Name=value;Other Name="a value"
};

struct Parameter {
  std::string name;  // as it was typed
  std::string value;
  bool may_be_secret = false;  // the name may be a piece of a password that lacks its escapes
};

// An address, split into its parts. The parts of a URL before its query are the parameters `password`,
// `user`, `host`, `port` and `database`.
struct ConnectionString {
  Syntax syntax = Syntax::url;
  std::string scheme;  // lower case; empty if none was typed
  std::string driver;  // what follows a + in the scheme
  std::vector<Parameter> parameters;
  std::string
      location;  // for a database in a file, all that follows the scheme's colon, in place of parameters

  // Set if the address has secrets that may change. Gives the same address with the secrets as they are now,
  // and with no `reread` of its own. Any thread may call it.
  std::function<ConnectionString()> reread;
};

}  // namespace outferry::dsn

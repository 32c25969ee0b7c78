#include "databases/postgres/common/keywords.hpp"

#include <libpq-fe.h>

#include "support/handle.hpp"

namespace outferry::postgres {

std::vector<std::string_view> libpq_keywords() {
  const Handle<PQconninfoOption, PQconninfoFree> options(PQconninfoParse("", nullptr));
  if (!options) throw std::bad_alloc();
  // The names are constants of the library's, which outlive the list.
  std::vector<std::string_view> names;
  for (const auto* option = options.get(); option->keyword != nullptr; ++option)
    names.emplace_back(option->keyword);
  return names;
}

// libpq fills in its defaults only when it starts a connection. An invalid TLS version makes it stop before
// it opens a socket, and a password keeps it from reading the password file.
Keywords with_libpq_defaults(const Keywords& keywords) {
  const Handle<PGconn, PQfinish> unstarted(
      call_with(PQconnectStartParams, {{"ssl_min_protocol_version", "-"}, {"password", "-"}}, keywords));
  const Handle<PQconninfoOption, PQconninfoFree> options(PQconninfo(unstarted.get()));
  if (!options) throw std::bad_alloc();
  Keywords all = keywords;
  for (const auto* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) all.emplace(option->keyword, option->val);
  }
  return all;
}

}  // namespace outferry::postgres

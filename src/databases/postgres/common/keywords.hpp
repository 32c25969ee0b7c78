#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace outferry::postgres {

// libpq's connection parameters, by name.
using Keywords = std::map<std::string, std::string>;

// Calls one of libpq's functions that take arrays of names and values. The overrides win over the keywords.
template <typename Result>
Result call_with(Result (*function)(const char* const*, const char* const*, int), Keywords overrides,
                 const Keywords& keywords) {
  overrides.insert(keywords.begin(), keywords.end());
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : overrides) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  return function(names.data(), values.data(), 0);
}

// Every keyword that this version of libpq knows.
std::vector<std::string_view> libpq_keywords();

// The keywords, with what libpq adds to them from a service file and the environment. Connects to nothing.
Keywords with_libpq_defaults(const Keywords& keywords);

}  // namespace outferry::postgres

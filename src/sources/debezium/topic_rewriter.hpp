#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace outferry::debezium {

// Replaces a value that a regular expression matches as a whole. The syntax is PCRE's, which has Java's named
// groups, $1 and ${name}. For use by one thread.
class TopicRewriter {
 public:
  // Throws ConfigError for a bad pattern, or a replacement that names a group which it lacks.
  TopicRewriter(const std::string& pattern, std::string replacement);
  ~TopicRewriter();

  // Returns the topic for `value`, valid until the next call. A value that does not match stays as it is, and
  // one that takes the matcher too long becomes empty.
  const std::string& rewrite(std::string_view value);

 private:
  struct State;
  std::unique_ptr<State> state_;
  std::string replacement_;
  std::string last_value_;
  std::string last_topic_;
};

}  // namespace outferry::debezium

#include "operations/action_list.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/text.hpp"

namespace outferry::operations {

ActionPage list_actions(Store& store, const std::vector<std::string>& pipelines,
                        const std::optional<std::string>& after, std::int64_t limit) {
  if (const auto remedy = store.actions().why_unreadable())
    throw ConfigError("the record of actions cannot be read; {}", *remedy);
  const auto all = store.actions().list();
  auto action = after ? std::ranges::find(all, *after, &Action::request) : all.begin();
  if (after && action++ == all.end())
    throw ConfigError("no recorded action has the request id \"{}\"", printable(*after));
  ActionPage page;
  for (; action != all.end(); ++action) {
    const auto concerned = split(action->pipelines, ',');
    if (!pipelines.empty() && std::find_first_of(concerned.begin(), concerned.end(), pipelines.begin(),
                                                 pipelines.end()) == concerned.end())
      continue;
    if (std::ssize(page.actions) == limit) {
      page.next = page.actions.back().request;
      break;
    }
    page.actions.push_back(*action);
  }
  return page;
}

}  // namespace outferry::operations

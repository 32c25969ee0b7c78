#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sources/table/envelope.hpp"
#include "sources/table/mapping.hpp"

// The tables of other frameworks, which known_layouts.json describes. Of its entries, the first that matches
// a table applies. An entry has these members, of which the first three are needed:
//
//   name, title  what the setting `layout` calls the framework, and what a person does
//   has          the columns by which the table is known, whatever their letter case and underscores
//   database     the one database on which the entry applies
//   settings     the mapping, as a user would give it. A column that the table lacks is left out.
//   in_log       settings that replace those when the rows are read from the log; null removes one
//   topic_after  the topic is the table's name after this prefix
//   envelope     by role, the members of an object in which some rows wrap their message; see envelope.hpp
//   shared_by    a column whose values tell apart rows that the framework means for different senders
//   warning      what a user must know before letting outferry send these rows
//   refusal      why the rows cannot be sent without a mapping by hand
//   no_marks     why the rows cannot be polled unless they are deleted
namespace outferry::table {

struct KnownLayout {
  std::string name;
  std::string title;
  Mapping mapping;
  Envelope envelope;
  std::string shared_by;
  std::string warning;
  std::string refusal;
  std::string no_marks;
};

// What the setting `layout` takes.
std::vector<std::string_view> known_layout_names();

// Finds the table's layout among all, or among those of this name.
std::optional<KnownLayout> find_known_layout(const Description& table, Reading reading,
                                             const std::optional<std::string>& name);

}  // namespace outferry::table

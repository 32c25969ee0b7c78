#pragma once

#include <memory>

#include "databases/database.hpp"
#include "sinks/destination.hpp"

// Finds the adapter for a URL among those built in.
namespace outferry::cli {

inline const Setting db_flag{"db", "URL", "The database: postgres://..., mysql://... or sqlite:PATH"};
inline const Setting to_flag{
    "to", "URL", "The sink: stdout:, file:PATH, kafka://, redis://, amqp://, nats:// or https://"};
inline const Setting sink_option_flag{"sink_option", "NAME=VALUE", "A setting of the sink; repeat for more",
                                      Setting::Kind::pairs, "sink."};

// The settings of every built-in database's sources.
SettingList source_settings();

// Takes `db`.
std::unique_ptr<Database> take_database(Options& options);

// Takes `to` and the `sink.` section.
std::unique_ptr<Destination> take_destination(Options& options);

}  // namespace outferry::cli

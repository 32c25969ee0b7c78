#pragma once

namespace outferry::managed {

// Where an event's columns are in the rows of a statement. A reader that takes rows straight from its
// database's library looks the names up once, since doing so for each event would slow it.
struct EventPlaces {
  int seq;
  int id;
  int topic;
  int key;
  int type;
  int content_type;
  int created;
  int headers;
  int payload;
  int size;

  // `place_of` gives the index of the column with a name.
  static EventPlaces find(auto place_of) {
    return {.seq = place_of("seq"),
            .id = place_of("id"),
            .topic = place_of("topic"),
            .key = place_of("key"),
            .type = place_of("type"),
            .content_type = place_of("content_type"),
            .created = place_of("created_at"),
            .headers = place_of("headers"),
            .payload = place_of("payload"),
            .size = place_of("size")};
  }
};

}  // namespace outferry::managed

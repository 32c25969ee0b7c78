find_package(SQLite3 REQUIRED)

file(GLOB migrations CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sql/sqlite/[0-9]*.sql)
outferry_embed(sqlite_migrations.hpp outferry::sqlite embedded_migrations ${migrations})
file(GLOB additions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sql/sqlite/additions/[0-9]*.sql)
outferry_embed(sqlite_additions.hpp outferry::sqlite embedded_additions ${additions})

add_library(outferry_sqlite STATIC connection.cpp cursor.cpp database.cpp
                                   table_engine.cpp write_pace.cpp)
target_link_libraries(outferry_sqlite PUBLIC outferry_table PRIVATE SQLite::SQLite3)

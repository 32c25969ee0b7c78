pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq>=14)

file(GLOB migrations CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sql/postgres/[0-9]*.sql)
outferry_embed(postgres_migrations.hpp outferry::postgres embedded_migrations ${migrations})
file(GLOB additions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sql/postgres/additions/[0-9]*.sql)
outferry_embed(postgres_additions.hpp outferry::postgres embedded_additions ${additions})

add_library(outferry_postgres STATIC address.cpp bell.cpp connection.cpp cursor_position.cpp cursor_reader.cpp
                                     cursor_source.cpp database.cpp event_table.cpp table_engine.cpp)
target_sources(outferry_postgres PRIVATE row_policies.cpp seq_gaps.cpp snapshot.cpp)
target_link_libraries(outferry_postgres PUBLIC outferry_table PRIVATE PkgConfig::libpq)
add_subdirectory(cdc)

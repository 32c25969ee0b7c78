pkg_check_modules(libmariadb REQUIRED IMPORTED_TARGET libmariadb>=3.1)

file(GLOB migrations CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sql/mysql/[0-9]*.sql)
outferry_embed(mysql_migrations.hpp outferry::mysql embedded_migrations ${migrations})
file(GLOB additions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sql/mysql/additions/[0-9]*.sql)
outferry_embed(mysql_additions.hpp outferry::mysql embedded_additions ${additions})

add_library(outferry_mysql STATIC address.cpp connection.cpp cursor.cpp database.cpp
                                  table_engine.cpp numbering.cpp watchdog.cpp)
target_sources(outferry_mysql PRIVATE same_server.cpp)
target_link_libraries(outferry_mysql PUBLIC outferry_table PRIVATE outferry_url PkgConfig::libmariadb
                                                                 Threads::Threads)

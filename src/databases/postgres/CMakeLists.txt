pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq>=14)
pkg_check_modules(pcre2 REQUIRED libpcre2-8)

add_subdirectory(common)
add_subdirectory(polling)
add_subdirectory(cdc)
outferry_embed_schema(postgres)
outferry_folder(USES databases/postgres/cdc)

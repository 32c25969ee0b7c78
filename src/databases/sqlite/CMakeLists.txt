find_package(SQLite3 REQUIRED)

outferry_embed_schema(sqlite)
outferry_folder(USES databases/sql LIBRARIES SQLite::SQLite3)

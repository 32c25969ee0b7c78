outferry_folder(USES databases/dsn store)

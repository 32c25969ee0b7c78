outferry_folder(USES databases/postgres/common)

outferry_folder(USES databases)

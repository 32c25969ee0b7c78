outferry_folder(USES operations)

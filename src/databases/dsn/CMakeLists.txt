outferry_folder(USES support)

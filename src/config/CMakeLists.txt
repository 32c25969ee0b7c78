outferry_folder(USES retention routing)

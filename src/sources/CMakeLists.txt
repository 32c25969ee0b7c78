outferry_folder(USES history)

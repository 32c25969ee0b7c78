outferry_folder(USES databases sources/managed sources/table)
